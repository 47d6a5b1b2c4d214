#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/circular_buffer.hpp>

#include "server/engine/engine.hpp"
#include "server/engine/stream_rules.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// The epoch of a stream in memory is a number, written in letters and digits.
std::string format_epoch(std::uint64_t number);
std::optional<std::uint64_t> parse_epoch(std::string_view epoch);

/// One channel's history in memory: its position, its newest publications, and when each ends.
///
/// Threads: one at a time. It does not watch the clock: its owner compares the deadlines.
class MemoryStream {
 public:
  using Publications = boost::circular_buffer<SharedPublication>;

  explicit MemoryStream(std::uint64_t epoch) : top_{.epoch = format_epoch(epoch)} {}

  const proto::StreamPosition& top() const { return top_; }
  std::size_t size() const { return publications_.size(); }
  /// Null if none is kept.
  SharedPublication newest() const;

  const StreamVersion& version() const { return version_; }

  /// Gives the publication the next offset and keeps it. Restarts both lifetimes. The caller has
  /// made room for it with take_oldest().
  void append(std::shared_ptr<proto::Publication> publication, const PublishOptions& options,
              TimePoint now);

  /// Restarts the stream's own lifetime.
  void keep_alive(std::chrono::seconds meta_ttl, TimePoint now);

  /// Sets the publications of `page`, whose other members are set already.
  void read(const HistoryQuery& query, HistoryPage& page) const;

  /// Leaves the position.
  Publications take_publications();

  /// Removes the oldest publication, of which there must be one, and returns it.
  SharedPublication take_oldest();

  /// When the publications go or, if there are none, the stream.
  TimePoint next_deadline() const { return publications_.empty() ? ends_ : publications_end_; }
  TimePoint ends() const { return ends_; }

 private:
  void fit_buffer(std::size_t history_size);

  proto::StreamPosition top_;
  Publications publications_;  // Consecutive offsets that end at the top.
  TimePoint publications_end_;
  TimePoint ends_;  // Never before publications_end_.
  StreamVersion version_;
};

}  // namespace gyre
