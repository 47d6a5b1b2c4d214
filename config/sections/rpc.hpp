#pragma once

#include <string>
#include <vector>

#include "config/sections/proxy.hpp"

namespace gyre::config {

struct RpcPing {
  bool enabled = false;
  std::string method = "ping";
};

struct RpcOptions {
  std::string name;  ///< Empty in `without_namespace`.
  bool proxy_enabled = false;
  std::string proxy_name = kDefaultProxy;
};

struct Rpc {
  Proxy proxy;
  RpcOptions without_namespace;
  std::vector<RpcOptions> namespaces;
  std::string namespace_boundary = ":";
  RpcPing ping;
};

}  // namespace gyre::config
