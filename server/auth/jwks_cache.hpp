#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "server/auth/claims.hpp"
#include "server/auth/key_set.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/completion.hpp"
#include "util/expected.hpp"

namespace gyre {

class HttpClient;

/// Fetches JSON Web Key Sets on demand and keeps one for each URL.
///
/// Look-ups of one URL share a fetch. A set is fetched again once it is an hour old, and is kept
/// for as long as that fails. Anybody can make up a key id, so after a fetch that failed or did not
/// bring the key that was asked for, the URL is left alone for a while.
///
/// Threads: any.
/// Ownership: borrows the clock and the client. Destroy it when no thread is inside a call, or
/// inside a completion of the client; look-ups still waiting then complete as `unavailable`.
class JwksCache {
 public:
  static constexpr std::chrono::hours kLifetime{1};
  static constexpr std::chrono::seconds kPause{5};
  static constexpr std::chrono::seconds kFetchTimeout{1};
  static constexpr int kAttempts = 2;
  static constexpr std::size_t kMaxBodySize = std::size_t{1} << 20;
  static constexpr std::size_t kMaxUrls = 256;
  static constexpr std::size_t kMaxWaiters = 10'000;

  /// A set that holds the key id which was asked for.
  using Lookup = Expected<std::shared_ptr<const KeySet>, TokenRefusal>;

  JwksCache(const Clock& clock, HttpClient& http);
  ~JwksCache();
  JwksCache(const JwksCache&) = delete;
  JwksCache& operator=(const JwksCache&) = delete;

  void find(const std::string& url, const std::string& key_id, Completion<Lookup> done) const;

 private:
  class State;

  std::shared_ptr<State> state_;  // Shared so that a late reply can tell that it is gone.
};

}  // namespace gyre
