#pragma once

#include <cstddef>
#include <vector>

#include "server/metrics/labels.hpp"
#include "server/runtime/loop.hpp"
#include "writer/writer.hpp"

namespace gyre {

class Batch;

/// `slow_consumer: latest`, for one subscription. Its publications wait here while the socket
/// refuses bytes. If that passes quickly the client gets them all. If not, it has fallen behind,
/// and until it has caught up only the newest is kept.
///
/// Threads: its loop's. Ownership: borrows all it is given.
class Latest {
 public:
  /// A client is behind once publications have been waiting for it this long without a break, or
  /// come to more than the writer and the kernel would otherwise have held.
  static constexpr std::chrono::milliseconds kPatience{250};

  /// Publications go on to `batch` if there is one.
  Latest(Loop& loop, Writer& writer, Batch* batch, metrics::Transport transport = {});
  Latest(const Latest&) = delete;
  Latest& operator=(const Latest&) = delete;
  ~Latest();

  void add(const Packet& publication);

  /// Passes on the newest that is waiting, though the socket has no room.
  void flush();

 private:
  Waker on_room() { return Waker::to<&Latest::release>(*this); }
  void release();
  void skip_if_behind();
  void skip_to_newest();
  void pass_on(const Packet& publication);

  Loop& loop_;
  Writer& writer_;
  Batch* batch_;
  const metrics::Transport transport_;
  std::vector<Packet> waiting_;
  std::size_t bytes_ = 0;
  TimePoint behind_at_;  // While any are waiting.
};

}  // namespace gyre
