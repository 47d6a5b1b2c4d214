#include "server/engine/nats/loss_detector.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "util/strings.hpp"

namespace gyre::nats {

std::string LossDetector::encode_next(TimePoint now) const {
  const std::int64_t age_ms =
      confirmed_ == 0 ? 0 : (now - confirmed_sent_at_) / std::chrono::milliseconds{1};
  constexpr std::int64_t kMaxAgeMs = std::numeric_limits<std::uint32_t>::max();
  return std::to_string(next_number()) + ' ' + std::to_string(std::min(age_ms, kMaxAgeMs)) + ' ' +
         node_id_;
}

void LossDetector::on_beacon_confirmed(std::uint64_t number, TimePoint sent_at) {
  if (number <= confirmed_) return;
  confirmed_ = number;
  confirmed_sent_at_ = sent_at;
}

void LossDetector::on_connected(std::string_view server_id, TimePoint now) {
  announced_at_ = now;
  // A server that died may not have forwarded what it confirmed in its last second. Skip a number,
  // so that the other nodes see those publications as lost.
  const bool is_other_server = std::exchange(server_id_, server_id) != server_id;
  if (is_other_server && last_publication_ && last_publication_->number + 1 >= confirmed_) {
    on_beacon_confirmed(next_number(), last_publication_->time);
  }
}

// A beacon is "<number> <milliseconds since the previous one> <node id>".
std::optional<std::string_view> LossDetector::find_loss(std::string_view beacon, TimePoint now) {
  const auto number = parse_integer<std::uint64_t>(take_until(" ", beacon));
  const auto age_ms = parse_integer<std::uint32_t>(take_until(" ", beacon));
  const std::string_view node = beacon;
  if (!number || !age_ms || node.empty() || node == node_id_) return std::nullopt;

  if (peers_.size() >= kMaxNodes && !peers_.contains(node)) {
    const auto last_heard = [](const auto& peer) { return peer.second.time; };
    peers_.erase(std::ranges::min_element(peers_, {}, last_heard));
  }
  const NumberedTime last = std::exchange(peers_[std::string{node}], {*number, now});
  if (*number <= last.number + 1 || !announced_at_) return std::nullopt;
  const TimePoint missing_sent_at = now - std::chrono::milliseconds{*age_ms};
  if (missing_sent_at <= *announced_at_ + kTransitTime) return std::nullopt;
  announced_at_ = now;
  return node;
}

}  // namespace gyre::nats
