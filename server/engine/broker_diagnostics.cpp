#include "server/engine/broker_diagnostics.hpp"

#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre {

void count_suppressed(Suppression why) {
  metrics::suppressed_publications.at(why == Suppression::repeated_key ? "idempotency" : "version")
      .add();
}

void log_lost_join_or_leave(std::string_view channel, const EngineError& error) {
  static log::Throttled line{"join or leave not published"};
  line.error({{"channel", channel}, {"error", error.message}});
}

}  // namespace gyre
