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

/// Remembers the result of each recent publish that had an idempotency key. Only a digest of the
/// key and channel is kept, so every entry takes the same memory.
///
/// Threads: one at a time. `now` must never decrease.
class IdempotencyKeys {
 public:
  /// The memory that a key takes, including its index entry.
  static constexpr std::size_t kBytesPerKey = 64;

  using Digest = std::array<std::uint64_t, 2>;

  /// SipHash-128 with a random secret of this process, so that nobody can choose keys that collide.
  /// Any thread may call it.
  static Digest digest_of(std::string_view channel, std::string_view key);

  /// Returns nothing if the key is unknown or has expired.
  std::optional<proto::StreamPosition> find(const Digest& key, TimePoint now) const;
  /// `result` is empty, or a position in a MemoryStream.
  void remember(const Digest& key, const proto::StreamPosition& result, TimePoint now,
                std::chrono::seconds ttl);

  /// Removes one expired key. Returns false if there is none.
  bool expire_one(TimePoint now);

  std::size_t size() const { return size_; }

 private:
  struct Record {
    Digest key;
    std::uint64_t offset = 0;
    std::uint64_t epoch = 0;
    TimePoint expires_at;
  };

  struct ByKey {
    std::size_t operator()(const Record* record) const { return record->key[0]; }
    bool operator()(const Record* one, const Record* other) const { return one->key == other->key; }
  };

  // There is one queue for each TTL, so the front of a queue is always its next record to expire.
  std::map<std::chrono::seconds, std::deque<Record>> records_;
  boost::unordered_flat_set<const Record*, ByKey, ByKey> index_;
  std::size_t size_ = 0;
};

}  // namespace gyre
