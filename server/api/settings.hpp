#pragma once

#include "config/sections/admin.hpp"
#include "config/sections/http_api.hpp"
#include "config/sections/http_server.hpp"

namespace gyre {

/// The sections of the configuration that the server API, the admin page and the other internal
/// endpoints read. A reload replaces it as a whole.
struct ApiSettings {
  config::HttpApi http_api;
  config::Admin admin;
  config::HttpServer http_server;
};

}  // namespace gyre
