#pragma once

#include <string>
#include <vector>

#include "config/schema/types.hpp"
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

void add_rows(const Rows& rows, RpcOptions& in);
void add_rows(const Rows& rows, Rpc& in);
void validate(const Rpc& rpc, const SectionReport& report);

}  // namespace gyre::config
