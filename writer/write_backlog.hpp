#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "queue/waker.hpp"
#include "writer/packet.hpp"

namespace gyre {

/// The large packets that a blocked writer has begun to hold, and has stopped holding.
struct LargePacketChanges {
  bool empty() const { return added.empty() && removed.empty(); }

  std::vector<Packet> added;
  std::vector<Packet> removed;  ///< May include some of `added`.
};

/// What a writer holds while its sink refuses bytes: the rest of one write, and the packets that
/// wait behind it. It copies only the framed bytes of that write, and never a large packet.
///
/// Threads: the writer's consumer. Ownership: the writer's.
class WriteBacklog {
 public:
  /// A write is framed bytes, then perhaps the body of a large packet and what ends its frame.
  using Parts = std::array<std::string_view, 3>;

  // The write in progress.

  /// Keeps the part of a write that the sink did not take. `large` owns the body, if there is one.
  void keep_write(Parts parts, std::size_t taken, const Packet& large);
  bool has_write() const { return written_ < framed_.size() || !body_.empty() || !end_.empty(); }
  Parts write() const { return {framed(), body_, end_}; }
  void on_taken(std::size_t bytes);

  // The packets behind it.

  void add_waiting(Packet packet, std::size_t weight);
  std::span<const Packet> waiting() const { return std::span{waiting_}.subspan(first_waiting_); }
  /// Removes the oldest `count`.
  void remove_waiting(std::size_t count);

  // Sizes.

  /// What counts against the writer's limit. A large packet counts only until its write begins,
  /// and the framed bytes count for at most `max_weight`.
  std::size_t weight(std::size_t max_weight) const;
  std::size_t unsent_bytes() const { return framed().size() + body_.size() + waiting_bytes_; }
  /// The memory that it holds, not counting large packets.
  std::size_t small_bytes() const {
    return framed_.size() + waiting_bytes_ - large_waiting_bytes_ +
           kPacketOverhead * waiting().size();
  }
  /// The changes since the last call.
  LargePacketChanges take_changes() { return std::exchange(changes_, {}); }

  std::chrono::steady_clock::time_point deadline;  ///< The sink must take more by then.
  bool deadline_extended = false;
  Waker on_written;

 private:
  // A packet's header, its allocation and its places in the vectors.
  static constexpr std::size_t kPacketOverhead = 64;

  std::string_view framed() const { return std::string_view{framed_}.substr(written_); }

  std::string framed_;
  std::size_t written_ = 0;  // Bytes of `framed_` that the sink has taken.
  Packet large_;
  std::string_view body_;
  std::string_view end_;

  std::vector<Packet> waiting_;
  std::vector<std::size_t> weights_;  // One for each of `waiting_`.
  std::size_t first_waiting_ = 0;
  std::size_t waiting_weight_ = 0;
  std::size_t waiting_bytes_ = 0;
  std::size_t large_waiting_bytes_ = 0;

  LargePacketChanges changes_;
};

}  // namespace gyre
