#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/hub/newest_by_key.hpp"
#include "server/hub/push_batch.hpp"
#include "server/metrics/labels.hpp"
#include "server/runtime/loop.hpp"
#include "writer/writer.hpp"

namespace gyre {

/// A paced producer calls this after each message. What the writer holds can no longer be skipped,
/// so it is flushed every few messages, which shows whether the socket is still taking bytes.
void flush_if_enough_queued(Writer& writer);

/// Implements `slow_consumer: latest` for one subscription. Publications wait here while the socket
/// refuses bytes. After a short stall the client gets all of them. After a long one it has fallen
/// behind, and only the newest of each key is kept until it catches up. A stream's publications all
/// have the empty key.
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

  /// Returns false, and drops all that waits, if even the newest of each key are more than the
  /// writer and the kernel would have held.
  [[nodiscard]] bool add(const Packet& publication, std::string_view key = {});

  /// Enqueues the newest waiting publications, even if the socket is refusing bytes.
  void flush();

 private:
  struct Waiting {
    Packet packet;
    std::string key;
  };

  bool is_empty() const { return waiting_.empty() && !newest_; }
  std::size_t max_bytes() const;
  void pass_on_oldest_key();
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
  std::unique_ptr<NewestByKey<Packet>> newest_;  // Older than `waiting_`. Null while it is empty.
  std::vector<Waiting> waiting_;
  std::size_t bytes_ = 0;  // In `waiting_`.
  TimePoint behind_at_;  // When the client counts as behind. Valid while publications are waiting.
};

}  // namespace gyre
