#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <boost/circular_buffer.hpp>

#include "server/engine/engine.hpp"
#include "server/engine/stream_rules.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// One channel's history in memory: its position, its newest publications, and when each ends.
///
/// Threads: one at a time. It does not watch the clock: its owner compares the deadlines.
class MemoryStream {
 public:
  using Publications = boost::circular_buffer<SharedPublication>;

  /// Empty, with a new epoch.
  MemoryStream();

  const proto::StreamPosition& top() const { return top_; }
  /// Null if none is kept.
  SharedPublication newest() const;

  /// Whether a publication of this version comes too late to be published.
  bool supersedes(std::uint64_t version, std::string_view version_epoch) const {
    return version_.supersedes(version, version_epoch);
  }

  /// Gives the publication the next offset and keeps it. Restarts both lifetimes.
  void append(std::shared_ptr<proto::Publication> publication, const PublishOptions& options,
              TimePoint now);

  /// Restarts the stream's own lifetime.
  std::vector<SharedPublication> read(const HistoryQuery& query, TimePoint now);

  /// Leaves the position. The caller frees the result, best under no lock.
  Publications take_publications();

  /// Removes the oldest publication, of which there must be one, and returns it.
  SharedPublication take_oldest();

  /// About the memory that its publications take.
  std::size_t bytes() const { return bytes_; }

  /// When the publications go or, if there are none, the stream.
  TimePoint next_deadline() const { return publications_.empty() ? ends_ : publications_end_; }
  TimePoint ends() const { return ends_; }

 private:
  void make_room(std::size_t history_size);
  void keep_alive(std::chrono::seconds meta_ttl, TimePoint now);

  proto::StreamPosition top_;
  Publications publications_;  // Consecutive offsets that end at the top.
  std::size_t bytes_ = 0;
  TimePoint publications_end_;
  TimePoint ends_;  // Never before publications_end_.
  StreamVersion version_;
};

}  // namespace gyre
