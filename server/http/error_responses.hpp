#pragma once

#include <string_view>

#include "server/http/message.hpp"

namespace gyre {

/// Logs why `request` is refused, with throttling, and returns `response`. Any thread.
HttpResponse refuse_request(const HttpRequest& request, HttpResponse response,
                            std::string_view reason);

/// Logs and returns a 405. `allowed` is the value of its Allow header.
HttpResponse refuse_method(const HttpRequest& request, std::string_view allowed);

}  // namespace gyre
