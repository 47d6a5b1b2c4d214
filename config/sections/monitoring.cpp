#include "config/sections/monitoring.hpp"

#include "config/schema/rows.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, Health& in) {
  OPTION(enabled, "Turn the health endpoint on, and the readiness check at `/ready`.");
  OPTION(handler_prefix, "Its path.");
}

void add_rows(const Rows& rows, Prometheus& in) {
  OPTION(enabled, "Serve [metrics](metrics.md).");
  OPTION(handler_prefix, "Their path.");
  OPTION(instrument_http_handlers, "Count HTTP requests by route, method and status.");
  OPTION(recovered_publications_histogram, "Record how many publications each recovery sends.");
}

}  // namespace gyre::config
