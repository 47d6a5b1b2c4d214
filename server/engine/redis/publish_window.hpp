#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/runtime/clock.hpp"

namespace gyre::redis {

/// Flow control for pub/sub: limits how far this node's publications may run ahead of the slowest
/// node that reads them. Redis never slows a publisher down. It buffers what a subscriber has not
/// read, and by default disconnects that subscriber at 32 MiB, or after a minute above 8 MiB.
///
/// A position counts the bytes that this node has published. Every kMarkerBytes the node publishes
/// a marker with its position, and each reader answers with a receipt when the marker reaches it.
///
/// This class does no I/O. Threads: one at a time.
class PublishWindow {
 public:
  /// Divided equally among the nodes. A node publishes only while less than its share is unread.
  static constexpr std::uint64_t kSharedBytes = std::uint64_t{6} << 20;
  static constexpr std::uint64_t kMarkerBytes = std::uint64_t{256} << 10;
  /// A reader that makes no progress for this long is ignored until it answers again. If Redis
  /// disconnects it meanwhile, that node tells its own subscribers of the gap.
  static constexpr std::chrono::seconds kReaderTimeout{3};

  bool is_open(TimePoint now);

  /// Counts the most that a call can publish, until its reply says how much it has published.
  void reserve(std::size_t bytes) { reserved_ += bytes; }
  void release(std::size_t bytes) { reserved_ -= bytes; }

  /// Returns the position of a marker to publish next, if one is due.
  std::optional<std::uint64_t> on_published(std::size_t bytes, TimePoint now);
  void on_receipt(std::string_view reader, std::uint64_t position, TimePoint now);

  /// The reader has a new connection, so Redis has nothing buffered for it.
  void on_new_reader(std::string_view reader, TimePoint now) {
    on_receipt(reader, published_, now);
  }
  void forget_reader(std::string_view reader);
  /// Removes the readers that are not among `nodes`, unless they have answered recently.
  void keep_readers(const std::vector<std::string>& nodes, TimePoint now);

  std::uint64_t position() const { return published_; }

 private:
  struct Reader {
    std::uint64_t position = 0;
    TimePoint waited_for_since;
  };

  void update_limit();

  std::map<std::string, Reader, std::less<>> readers_;
  std::uint64_t published_ = 0;
  std::uint64_t reserved_ = 0;
  std::uint64_t last_marker_ = 0;
  std::uint64_t limit_ = UINT64_MAX;
};

}  // namespace gyre::redis
