#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/net/net_error.hpp"
#include "server/runtime/clock.hpp"
#include "server/runtime/completion.hpp"
#include "util/expected.hpp"

namespace gyre {

/// A host's IP addresses, as text.
using DnsResult = Expected<std::vector<std::string>, NetError>;

/// Resolves host names. Each name is looked up on a thread of its own, so a slow name delays no
/// other. Callers that ask for the same name share one lookup, and its result is cached briefly.
///
/// Threads: the one that `post` hands tasks to, except where marked.
class Resolver {
 public:
  using Callback = Completion<const DnsResult&>;
  /// Holds the callback of a call to resolve(). Resetting or destroying it cancels that call.
  using Query = std::shared_ptr<Callback>;
  /// Hands a task from any thread to the resolver's thread.
  using Post = std::function<void(std::function<void()>)>;
  /// Blocks, and may still be running after the resolver has been destroyed.
  using Lookup = std::function<DnsResult(const std::string& host)>;

  static constexpr std::size_t kMaxLookups = 32;  ///< At one time. Further new names fail.
  static constexpr std::size_t kMaxNames = 256;
  static constexpr Duration kAddressTtl = std::chrono::seconds{5};
  static constexpr Duration kFailureTtl = std::chrono::milliseconds{500};

  Resolver(const Clock& clock, Post post, Lookup lookup = system_lookup);
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  ~Resolver();

  /// Stores `done` in `query`, and may call it before returning. An IP address resolves to itself.
  void resolve(const std::string& host, Query& query, Callback done);

  /// Any thread. After this returns, `post` is not called again, so lookups never complete.
  void stop();

  /// Blocks, and caches nothing. Any thread.
  static DnsResult system_lookup(const std::string& host);

 private:
  struct Shared;
  struct CacheEntry {
    std::optional<DnsResult> last_result;
    TimePoint expiry;
    bool pending = false;
    std::vector<Query::weak_type> queries;
  };

  bool start_lookup(const std::string& host);
  void on_result(const std::string& host, const DnsResult& result);

  const Clock& clock_;
  Lookup lookup_;
  std::shared_ptr<Shared> shared_;
  std::map<std::string, CacheEntry> cache_;
  std::size_t lookups_ = 0;
};

}  // namespace gyre
