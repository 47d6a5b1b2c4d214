#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <boost/circular_buffer.hpp>

#include "server/engine/engine.hpp"
#include "server/engine/stream_rules.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// The epoch of a stream in memory is a number, written in letters and digits.
std::string format_epoch(std::uint64_t number);
std::optional<std::uint64_t> parse_epoch(std::string_view epoch);

/// One channel's history in memory: its position, its newest publications, and when they expire.
///
/// Threads: one at a time. It never expires anything itself; its owner checks the deadlines.
class MemoryStream {
 public:
  using Publications = boost::circular_buffer<SharedPublication>;

  explicit MemoryStream(std::uint64_t epoch) : top_{.epoch = format_epoch(epoch)} {}

  const proto::StreamPosition& top() const { return top_; }
  std::size_t size() const { return publications_.size(); }
  /// Returns null if there are no publications.
  SharedPublication newest() const;

  const StreamVersion& version() const { return version_; }

  /// Gives the publication the next offset and stores it, and restarts the TTLs of the publications
  /// and the stream. The caller has made room with take_oldest().
  void append(std::shared_ptr<proto::Publication> publication, const PublishOptions& options,
              TimePoint now);

  /// Restarts the TTL of the stream, but not that of its publications.
  void keep_alive(std::chrono::seconds meta_ttl, TimePoint now);

  /// Fills `page.publications`. The caller has set the page's other members.
  void read(const HistoryQuery& query, HistoryPage& page) const;

  /// Removes and returns all publications. The position does not change.
  Publications take_publications();

  /// Removes the oldest publication, of which there must be one, and returns it.
  SharedPublication take_oldest();

  /// When the publications expire or, if there are none, the stream.
  TimePoint next_deadline() const {
    return publications_.empty() ? expires_at_ : publications_expire_at_;
  }
  TimePoint expires_at() const { return expires_at_; }

 private:
  void fit_buffer(std::size_t history_size);

  proto::StreamPosition top_;
  Publications publications_;  // Consecutive offsets that end at the top.
  TimePoint publications_expire_at_;
  TimePoint expires_at_;  // Never before publications_expire_at_.
  StreamVersion version_;
};

}  // namespace gyre
