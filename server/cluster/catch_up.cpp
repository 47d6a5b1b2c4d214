#include "server/cluster/catch_up.hpp"

#include <algorithm>
#include <utility>

#include "server/runtime/log.hpp"

namespace gyre::cluster {

CatchUp::CatchUp(Peers& peers, MissedOrders& orders, SharedBans& bans, DeliveryGate& gate)
    : peers_{peers}, orders_{orders}, bans_{bans}, gate_{gate} {
  peers.observe(*this);
}

void CatchUp::on_announced(TimePoint known_until) {
  known_until_ = std::max(known_until_, known_until);
  if (lease_expired_) return;
  if (gate_.is_open()) return gate_.open_until(known_until_);

  lease_expired_ = true;
  if (!forgotten_at_) forgotten_at_ = gate_.deadline();
  peers_.rejoin();  // This calls on_messages_missed().
}

void CatchUp::on_messages_missed() {
  wanted_ = true;
  if (!running_.running()) running_ = run();
}

Async<> CatchUp::run() {
  bool failing = false;
  while (wanted_) {
    // One outage is reported several times in a row, so let the other reports arrive first.
    co_await after_mailbox(home_);
    wanted_ = false;
    const bool renews_lease = lease_expired_;
    const std::optional<TimePoint> forgotten_at = std::exchange(forgotten_at_, {});
    const EngineResult<Done> result = co_await attempt(forgotten_at);
    if (renews_lease) {
      while (gate_.release_oldest()) {
        if (!home_.can_publish()) {
          Future<Done> resumed{home_};
          home_.when_can_publish(resumed.resumer());
          co_await resumed;
        }
        co_await MaybeYield{home_, Work::fan_out};
      }
      lease_expired_ = false;
      gate_.open_until(known_until_);
    }
    if (result) continue;

    if (!std::exchange(failing, true)) {
      log::warn("cannot yet ask for the orders that this node may have missed",
                {{"error", result.error().message}});
    }
    if (forgotten_at) forgotten_at_ = forgotten_at;
    wanted_ = true;
    co_await alarm_.sleep_until(home_.now() + kRetryDelay);
  }
  co_return Done{};
}

Async<EngineResult<Done>> CatchUp::attempt(std::optional<TimePoint> forgotten_at) {
  EngineResult<Done> fetched = co_await orders_.fetch(forgotten_at);
  if (!fetched || !forgotten_at) co_return fetched;

  // SharedBans logs and retries a failed read by itself.
  static_cast<void>(co_await bans_.read_again());
  co_return Done{};
}

}  // namespace gyre::cluster
