#pragma once

#include "config/sections/channel.hpp"
#include "server/cluster/peers.hpp"
#include "server/hub/hub.hpp"

namespace gyre::cluster {

/// Whether a namespace that both have gains `allow_wildcards`.
bool gains_wildcards(const config::Channel& before, const config::Channel& after);

/// A publication may reach no pattern if its node lacks `allow_wildcards`. Patterns can exist
/// meanwhile: on nodes that were reloaded first, or from before the option was briefly off. So a
/// reload that turns the option on is a gap for the patterns of all nodes.
///
/// Threads: the home loop. Ownership: borrows its arguments.
class PatternGaps {
 public:
  PatternGaps(Peers& peers, Hub& hub);

  /// Completes when every node has announced the gap. A failure is logged.
  Async<> announce_on_all_nodes();

 private:
  Async<EngineResult<Done>> announce();

  Peers& peers_;
  Hub& hub_;
};

}  // namespace gyre::cluster
