#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "proto/messages.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// What each recent publish with an idempotency key returned.
///
/// Threads: one at a time, with a `now` that never goes back.
class IdempotencyKeys {
 public:
  struct Key {
    std::string_view channel;
    std::string_view text;

    bool operator==(const Key&) const = default;
  };

  /// Null if the key is unknown or has expired.
  const proto::StreamPosition* find(Key key, TimePoint now) const;
  void remember(Key key, const proto::StreamPosition& result, TimePoint now);

  /// Forgets up to `budget` expired keys, and returns how many.
  std::size_t expire(TimePoint now, std::size_t budget);

  std::size_t size() const { return records_.size(); }

 private:
  struct Record {
    std::string channel;
    std::string text;
    proto::StreamPosition result;
    TimePoint ends;

    Key key() const { return {channel, text}; }
  };
  using Records = std::list<Record>;

  struct KeyHash {
    std::size_t operator()(Key key) const;
  };

  void forget(Records::iterator record);

  Records records_;  // All live equally long, so the first is always the next to expire.
  std::unordered_map<Key, Records::iterator, KeyHash> index_;  // Borrows its keys from records_.
};

}  // namespace gyre
