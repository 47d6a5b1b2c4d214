#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gyre::consumers {

using Headers = std::vector<std::pair<std::string, std::string>>;

/// What has been done with a message. Consumer::run() keeps it, so that a retry repeats nothing.
struct Progress {
  bool is_finished = false;  ///< It has been run or dropped, and can be acknowledged.
  /// For each channel of a publish or a broadcast, whether it needs no further attempt.
  std::vector<bool> finished_channels;
  std::size_t unfinished_channels = 0;
  bool is_dropped = false;  ///< It has been refused for good, in at least one channel.
};

/// One row, record or entry, as its source has read it.
struct Message {
  std::string body;
  std::string method;  ///< If empty, the body is an envelope. Unused in publication-data mode.
  /// Read only in publication-data mode. Of a repeated one the first counts, but of a tag the last.
  Headers headers;
  std::string position;  ///< For the log, such as "partition 0, id 17".
  /// From identity_of(). A publication without an idempotency key gets one from this, unless it is
  /// empty. So it must be the same on every node and at every delivery, and differ for any other
  /// message of this consumer, also after the table, topic or stream has been made again.
  std::string identity;
  /// If not empty, why the source found the message unusable. It is then dropped in its turn.
  std::string defect;
  Progress progress;
};

/// A short, printable digest of `parts`.
std::string identity_of(std::initializer_list<std::string_view> parts);

}  // namespace gyre::consumers
