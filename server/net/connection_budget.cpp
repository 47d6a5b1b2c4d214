#include "server/net/connection_budget.hpp"

#include <algorithm>
#include <utility>

#include "server/metrics/series.hpp"
#include "server/net/socket.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre {
namespace {

void log_eviction(std::string_view reason) {
  static log::Throttled dropped{"connection dropped"};
  dropped.write(log::Level::info, reason, {{"reason", reason}});
}

void report_pending_limit() {
  metrics::pending_refusals.at("request").add();
  log_eviction("the node is at client.pending_connection_limit, and it was the oldest");
}

void report_input_limit() {
  metrics::overload_refusals.at("input").add();
  log_eviction("unfinished input has used up its share of memory, and this was the oldest");
}

void report_socket_limit() {
  metrics::overload_refusals.at("sockets").add();
  log_eviction("the node has all the sockets that its limits allow, and this was the oldest");
}

}  // namespace

bool ConnectionBudget::Reservation::grow_to(std::size_t bytes) {
  if (bytes <= std::max(bytes_, kUncountedBytes)) return true;
  const std::size_t added = bytes - bytes_;
  const std::size_t total = budget_.body_bytes_ += added;
  // If this is the only request, only its route's limit applies.
  if (total > std::max<std::size_t>(budget_.max_body_bytes_, bytes)) {
    budget_.body_bytes_ -= added;
    metrics::overload_refusals.at("api_bodies").add();
    return false;
  }
  bytes_ = bytes;
  return true;
}

void ConnectionBudget::Reservation::release() {
  if (bytes_ > 0) budget_.body_bytes_ -= std::exchange(bytes_, 0);
}

ConnectionBudget::PerLoop::PerLoop()
    : sockets{EvictingQuota{report_pending_limit}, EvictingQuota{report_pending_limit},
              EvictingQuota{}, EvictingQuota{}},
      input{report_input_limit} {}

void ConnectionBudget::set_limits(const Loop& loop, const ConnectionLimits& limits) {
  const auto share_of = [this](std::size_t total) {
    return (total + per_loop_.size() - 1) / per_loop_.size();
  };
  PerLoop& state = per_loop_[loop.index()];
  for (const Kind kind : {Kind::pending, Kind::pending_internal}) {
    state.sockets[static_cast<std::size_t>(kind)].set_limit(share_of(limits.pending));
  }
  state.input.set_limit(share_of(limits.input_bytes));
  state.max_sockets = limits.clients + limits.reserve;
  // Otherwise a loop that happens to have few evictable sockets would close each new one at once.
  state.protected_sockets =
      std::max<std::size_t>(limits.reserve / per_loop_.size() / state.sockets.size(), 1);
  max_clients_ = limits.clients;
  max_body_bytes_ = limits.api_body_bytes;
}

void ConnectionBudget::make_evictable(const Loop& loop, Kind kind, EvictingQuota::Claim& claim) {
  PerLoop& state = per_loop_[loop.index()];
  claim.release();
  claim.hold(state.sockets[static_cast<std::size_t>(kind)], 1);
  if (accepted_socket_count() <= state.max_sockets) return;

  EvictingQuota& most_numerous = *std::ranges::max_element(state.sockets, {}, &EvictingQuota::used);
  if (most_numerous.used() <= state.protected_sockets) return;
  report_socket_limit();
  most_numerous.evict_oldest();
}

}  // namespace gyre
