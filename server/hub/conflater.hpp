#pragma once

#include <cstddef>
#include <vector>

#include "server/hub/push_batch.hpp"
#include "server/metrics/labels.hpp"
#include "server/runtime/loop.hpp"
#include "writer/writer.hpp"

namespace gyre {

/// Implements `slow_consumer: latest` for one subscription. Publications wait here while the socket
/// refuses bytes. After a short stall the client gets all of them. After a long one it has fallen
/// behind, and only the newest is kept until it catches up.
///
/// Threads: its loop's. Ownership: borrows all it is given.
class Conflater {
 public:
  /// A client is behind once publications have waited this long without a break. It is also behind
  /// once they exceed what the writer and the kernel would have held.
  static constexpr std::chrono::milliseconds kMaxWait{250};

  /// Publications go on to `batch` if there is one.
  Conflater(Loop& loop, Writer& writer, PushBatch* batch, metrics::Transport transport,
            SkipListener on_skip);
  Conflater(const Conflater&) = delete;
  Conflater& operator=(const Conflater&) = delete;
  ~Conflater();

  void add(const Packet& publication);

  /// Enqueues the newest waiting publication, even if the socket is refusing bytes.
  void flush();

 private:
  Waker unblocked_waker() { return Waker::to<&Conflater::release>(*this); }
  void release();
  void skip_if_behind();
  void skip_to_newest();
  void pass_on(const Packet& publication);

  Loop& loop_;
  Writer& writer_;
  PushBatch* batch_;
  const metrics::Transport transport_;
  const SkipListener on_skip_;
  std::vector<Packet> waiting_;
  std::size_t bytes_ = 0;
  TimePoint behind_at_;  // When the client counts as behind. Valid while publications are waiting.
};

}  // namespace gyre
