#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string_view>

#include <boost/unordered/unordered_flat_set.hpp>

#include "proto/messages.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// What each recent publish with an idempotency key returned. A key is kept as a digest, so it
/// takes the same memory however long it and its channel's name are.
///
/// Threads: one at a time, with a `now` that never goes back.
class IdempotencyKeys {
 public:
  /// The memory that a key takes, with its place in the index.
  static constexpr std::size_t kBytesPerKey = 64;

  using Digest = std::array<std::uint64_t, 2>;

  /// SipHash-128 under a secret of this process, so that nobody can choose keys that collide. Any
  /// thread.
  static Digest digest_of(std::string_view channel, std::string_view key);

  /// Nothing if the key is unknown or has expired.
  std::optional<proto::StreamPosition> find(const Digest& key, TimePoint now) const;
  /// `result` is empty, or a position in a MemoryStream.
  void remember(const Digest& key, const proto::StreamPosition& result, TimePoint now,
                std::chrono::seconds ttl);

  /// Forgets one expired key. False if there is none.
  bool expire_one(TimePoint now);

  std::size_t size() const { return size_; }

 private:
  struct Record {
    Digest key;
    std::uint64_t offset = 0;
    std::uint64_t epoch = 0;
    TimePoint ends;
  };

  struct ByKey {
    std::size_t operator()(const Record* record) const { return record->key[0]; }
    bool operator()(const Record* one, const Record* other) const { return one->key == other->key; }
  };

  // By their TTL, so that the first in each queue is the next to expire.
  std::map<std::chrono::seconds, std::deque<Record>> records_;
  boost::unordered_flat_set<const Record*, ByKey, ByKey> index_;
  std::size_t size_ = 0;
};

}  // namespace gyre
