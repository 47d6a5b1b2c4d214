#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "server/auth/claims.hpp"
#include "server/auth/key_set.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/completion.hpp"

namespace gyre {

class HttpClient;

/// Fetches JSON Web Key Sets on demand and keeps one for each URL.
///
/// Look-ups of one URL share a fetch. A set is fetched again once it is an hour old, and the old
/// set stays in use while that fails. Anybody can invent a key id, so after a fetch that failed or
/// lacked the key that was asked for, the URL is not fetched again for kRefetchDelay.
///
/// Threads: any.
/// Ownership: borrows the clock and the client. Destroy it when no thread is inside a call, or
/// inside a completion of the client; look-ups still waiting then complete as `unavailable`.
class JwksCache {
 public:
  static constexpr std::chrono::hours kLifetime{1};
  static constexpr std::chrono::seconds kRefetchDelay{5};
  static constexpr std::chrono::seconds kFetchTimeout{1};
  static constexpr int kAttempts = 2;
  static constexpr std::size_t kMaxBodySize = std::size_t{1} << 20;
  static constexpr std::size_t kMaxUrls = 256;
  static constexpr std::size_t kMaxWaiters = 10'000;

  /// A set that holds the key id which was asked for.
  using Lookup = TokenResult<std::shared_ptr<const KeySet>>;

  JwksCache(const Clock& clock, HttpClient& http);
  JwksCache(const JwksCache&) = delete;
  JwksCache& operator=(const JwksCache&) = delete;

  void find(const std::string& url, const std::string& key_id, Completion<Lookup> done) const;

 private:
  class State;

  std::shared_ptr<State> state_;  // A late reply holds a weak pointer to it.
};

}  // namespace gyre
