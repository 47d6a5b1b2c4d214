#include "config/sections/rpc.hpp"

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, RpcOptions& in) {
  OPTION(proxy_enabled, "Hand these methods to the backend.");
  OPTION(proxy_name, "One of `proxies`, or `default` for `rpc.proxy`.");
}

void add_rows(const Rows& rows, Rpc& in) {
  OPTION(namespace_boundary, "Ends the namespace in a method's name.").reloads();
  add_rows(rows.under("without_namespace").reloading(), in.without_namespace);
  OPTION(ping.enabled, "Answer one method with an empty result, to measure latency.");
  OPTION(ping.method, "That method's name.");
  add_rows(rows.under("proxy"), in.proxy);
}

void validate(const Rpc& rpc, const SectionReport& report) {
  report.require_item_names("namespaces", rpc.namespaces, "namespace");
  report.require_not_empty("namespace_boundary", rpc.namespace_boundary);
}

}  // namespace gyre::config
