#include "config/sections/rpc.hpp"

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, RpcOptions& in) {
  OPTION(proxy_enabled, "Passes calls of these methods to the backend.");
  OPTION(proxy_name, "Names an item of `proxies`. `default` means `rpc.proxy`.");
}

void add_rows(const Rows& rows, Rpc& in) {
  OPTION(namespace_boundary, "This text ends the namespace in a method's name.").reloads();
  add_rows(rows.under("without_namespace").reloading(), in.without_namespace);
  OPTION(ping.enabled,
         "Answers `ping.method` with an empty result, so that clients can measure latency.");
  OPTION(ping.method, "Names the method that the server answers itself.");
  add_rows(rows.under("proxy"), in.proxy);
}

void validate(const Rpc& rpc, const SectionReport& report) {
  report.require_item_names("namespaces", rpc.namespaces, "namespace");
  report.require_not_empty("namespace_boundary", rpc.namespace_boundary);
}

}  // namespace gyre::config
