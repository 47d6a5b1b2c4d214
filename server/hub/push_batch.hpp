#pragma once

#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "config/sections/channel.hpp"
#include "server/metrics/labels.hpp"
#include "server/runtime/loop.hpp"
#include "writer/writer.hpp"

namespace gyre {

/// Is told how many publications have just been dropped in favour of a newer one.
using SkipListener = std::function<void(std::size_t count)>;

/// Collects one subscription's pushes and gives them to the writer together, as `batch_max_size`
/// and `batch_max_delay` say. It also flushes when it holds half of the writer's limit. Destroying
/// it discards what it holds.
///
/// Threads: its loop's. Ownership: borrows all it is given.
class PushBatch {
 public:
  static bool wanted(const config::ChannelOptions& options) {
    return options.batch_max_size > 0 || options.batch_max_delay.count() > 0;
  }

  /// Unless `may_skip` is set, it sends every publication, even with `batch_flush_latest`.
  PushBatch(const config::ChannelOptions& options, bool may_skip, Loop& loop, Writer& writer,
            metrics::Transport transport, SkipListener on_skip)
      : options_{options},
        loop_{loop},
        writer_{writer},
        transport_{transport},
        on_skip_{std::move(on_skip)},
        skips_{may_skip && options.batch_flush_latest} {}

  void add(Packet packet, bool is_publication);
  void flush();

  bool skips_publications() const { return skips_; }

 private:
  const config::ChannelOptions& options_;
  Loop& loop_;
  Writer& writer_;
  const metrics::Transport transport_;
  const SkipListener on_skip_;
  const bool skips_;
  std::vector<Packet> packets_;
  std::size_t bytes_ = 0;
  Packet latest_;  // With `batch_flush_latest`: the only publication that is kept.
  Timer due_{Waker::to<&PushBatch::flush>(*this)};
};

}  // namespace gyre
