#include "server/engine/broker_diagnostics.hpp"

#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre {

void report_suppressed(Suppression why, const SuppressionListener& listener) {
  metrics::suppressed_publications.at(why == Suppression::repeated_key ? "idempotency" : "version")
      .add();
  if (listener) listener(why);
}

void log_lost_join_or_leave(std::string_view channel, const EngineError& error) {
  static log::Throttled line{"join or leave not published"};
  line.error({{"channel", channel}, {"error", error.message}});
}

}  // namespace gyre
