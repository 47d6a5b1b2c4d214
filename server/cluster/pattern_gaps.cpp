#include "server/cluster/pattern_gaps.hpp"

#include <algorithm>

#include "server/runtime/log.hpp"

namespace gyre::cluster {

bool gains_wildcards(const config::Channel& before, const config::Channel& after) {
  const auto gains = [](const config::ChannelOptions& old, const config::ChannelOptions& fresh) {
    return fresh.allow_wildcards && !old.allow_wildcards && fresh.name == old.name;
  };
  return gains(before.without_namespace, after.without_namespace) ||
         std::ranges::find_first_of(before.namespaces, after.namespaces, gains) !=
             before.namespaces.end();
}

PatternGaps::PatternGaps(Peers& peers, Hub& hub) : peers_{peers}, hub_{hub} {
  peers.on_order<PatternGap>([this](PatternGap /*order*/) { return announce(); });
}

Async<> PatternGaps::announce_on_all_nodes() {
  const PatternGap order;
  auto ordering = peers_.order(peers_.home(), order);
  static_cast<void>(co_await announce());
  if (const EngineResult<Done> told = co_await ordering; !told) {
    log::error("other nodes' patterns may not know that they have missed publications",
               {{"error", told.error().message}});
  }
  co_return Done{};
}

Async<EngineResult<Done>> PatternGaps::announce() {
  for (std::size_t shard = 0; shard < Hub::kShardCount; ++shard) {
    co_await MaybeYield{peers_.home(), Work::maintenance};
    hub_.announce_gap_to_patterns(shard);
  }
  co_return Done{};
}

}  // namespace gyre::cluster
