#include "config/sections/monitoring.hpp"

#include "config/schema/rows.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, Health& in) {
  OPTION(enabled, "Serves the [health check, and `/ready`](server-api.md#health-and-readiness).");
  OPTION(handler_prefix, "The health check is at this path.");
}

void add_rows(const Rows& rows, Prometheus& in) {
  OPTION(enabled, "Serves [metrics](metrics.md).");
  OPTION(handler_prefix, "The metrics are at this path.");
  OPTION(instrument_http_handlers, "Counts HTTP requests by route, method and status.");
  OPTION(recovered_publications_histogram, "Records how many publications each recovery sends.");
}

}  // namespace gyre::config
