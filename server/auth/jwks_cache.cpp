#include "server/auth/jwks_cache.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "server/http_client/client.hpp"
#include "server/runtime/log.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

using Lookup = JwksCache::Lookup;
using Fetched = Expected<KeySet, std::string>;

constexpr std::size_t kMaxAbsentIds = 16;

struct Waiter {
  std::string key_id;
  Completion<Lookup> done;
};

/// What is known of one URL.
struct Source {
  std::shared_ptr<const KeySet> keys;  // From the last fetch that succeeded.
  TimePoint stale_at;
  TimePoint paused_until = TimePoint::min();
  TimePoint used_at;
  std::string failure;              // Why the last fetch failed; empty if it did not.
  std::vector<std::string> absent;  // Key ids that the last fetch was asked for and did not bring.
  bool fetching = false;
  std::vector<Waiter> waiters;

  bool has(const std::string& key_id) const { return keys && keys->contains(key_id); }
};

TokenError unavailable(std::string reason) {
  return {TokenError::Kind::unavailable, std::move(reason)};
}

/// The result for `key_id`, according to the last fetch.
Lookup result_for(const std::string& url, const Source& source, const std::string& key_id) {
  if (source.has(key_id)) return source.keys;
  if (!source.failure.empty()) {
    return unavailable("cannot fetch keys from " + redact_url(url) + ": " + source.failure);
  }
  TokenError error =
      invalid_token(redact_url(url) + " has no usable key for header \"kid\" " + quote(key_id));
  error.names_endpoint = true;
  return error;
}

/// The result for an unknown key id during kRefetchDelay.
Lookup result_during_delay(const std::string& url, const Source& source,
                           const std::string& key_id) {
  if (!source.failure.empty() || std::ranges::count(source.absent, key_id) > 0) {
    return result_for(url, source, key_id);
  }
  // The key may be newer than our copy. Calling the token invalid would stop its client from
  // reconnecting, and anybody could cause that by keeping the delay running.
  return unavailable("header \"kid\" " + quote(key_id) + " is unknown, and " + redact_url(url) +
                     " was fetched for another unknown one less than 5 s ago");
}

Fetched read_reply(const HttpClient::Result& reply) {
  if (!reply) return reply.error().message;
  if (reply->status != 200) return "the reply has status " + std::to_string(reply->status);
  return KeySet::parse(reply->body);
}

void log_fetch(const std::string& url, const Fetched& fetched) {
  const std::string shown = redact_url(url);
  if (!fetched) return log::warn("cannot fetch JWKS", {{"url", shown}, {"error", fetched.error()}});
  if (fetched->skipped_count() == 0) return;
  log::warn(
      "JWKS has unusable keys",
      {{"url", shown}, {"count", fetched->skipped_count()}, {"first", fetched->first_skipped()}});
}

}  // namespace

class JwksCache::State : public std::enable_shared_from_this<State> {
 public:
  State(const Clock& clock, HttpClient& http) : clock_{clock}, http_{http} {}

  ~State() {
    for (const auto& [url, source] : sources_) {
      for (const Waiter& waiter : source.waiters) {
        waiter.done(unavailable("the verifier was stopped while its keys were being fetched"));
      }
    }
  }

  void find(const std::string& url, const std::string& key_id, Completion<Lookup> done) {
    Plan plan = make_plan(url, key_id, done);
    if (plan.result) done(std::move(*plan.result));
    if (plan.fetch) fetch(url, 1);
  }

 private:
  struct Plan {
    std::optional<Lookup> result;  // Empty if the caller has to wait for a fetch.
    bool fetch = false;
  };

  Plan make_plan(const std::string& url, const std::string& key_id, Completion<Lookup>& done) {
    const TimePoint now = clock_.now();
    const std::lock_guard lock{mutex_};
    Source* source = find_or_add(url);
    if (source == nullptr) return {unavailable("too many JWKS endpoints are being fetched")};
    source->used_at = now;

    const bool known = source->has(key_id);
    if (known && now < source->stale_at) return {source->keys};
    if (now < source->paused_until) {
      return {known ? Lookup{source->keys} : result_during_delay(url, *source, key_id)};
    }

    const bool fetch = !std::exchange(source->fetching, true);
    const bool full = waiting_ == kMaxWaiters;
    // A stale key may have been withdrawn, so it waits for the fetch, but not during an outage.
    if (known && (full || !source->failure.empty())) return {source->keys, fetch};
    if (full) return {unavailable("too many tokens are waiting for their keys"), fetch};
    source->waiters.push_back({key_id, std::exchange(done, nullptr)});
    ++waiting_;
    return {std::nullopt, fetch};
  }

  Source* find_or_add(const std::string& url) {
    if (const auto found = sources_.find(url); found != sources_.end()) return &found->second;
    if (sources_.size() == kMaxUrls) {
      // URLs that never gave keys go first, so that made-up ones cannot push out real ones.
      const auto victim = std::ranges::min_element(sources_, {}, [](const auto& entry) {
        const Source& source = entry.second;
        return std::tuple{source.keys != nullptr, source.fetching, source.used_at};
      });
      if (victim->second.fetching) return nullptr;
      sources_.erase(victim);
    }
    return &sources_[url];
  }

  void fetch(const std::string& url, int attempt) {
    http_.send({.url = url,
                .headers = {{"Accept", "application/json"}},
                .timeout = kFetchTimeout,
                .max_body_size = kMaxBodySize},
               [weak = weak_from_this(), url, attempt](const HttpClient::Result& reply) {
                 const auto self = weak.lock();
                 if (!self) return;
                 Fetched fetched = read_reply(reply);
                 if (!fetched && attempt < kAttempts) return self->fetch(url, attempt + 1);
                 log_fetch(url, fetched);
                 for (auto& [done, result] : self->record(url, std::move(fetched))) {
                   done(std::move(result));
                 }
               });
  }

  /// Ends a fetch. Returns its waiters with their results, to be called outside the lock.
  std::vector<std::pair<Completion<Lookup>, Lookup>> record(const std::string& url,
                                                            Fetched fetched) {
    const TimePoint now = clock_.now();
    const std::lock_guard lock{mutex_};
    Source& source = sources_.at(url);
    source.fetching = false;
    source.failure = fetched ? "" : fetched.error();
    source.absent.clear();
    if (fetched) {
      source.keys = std::make_shared<const KeySet>(std::move(*fetched));
      source.stale_at = now + kLifetime;
    }

    std::vector<std::pair<Completion<Lookup>, Lookup>> results;
    for (Waiter& waiter : std::exchange(source.waiters, {})) {
      results.emplace_back(std::move(waiter.done), result_for(url, source, waiter.key_id));
      if (!source.has(waiter.key_id) && source.absent.size() < kMaxAbsentIds) {
        source.absent.push_back(std::move(waiter.key_id));
      }
    }
    waiting_ -= results.size();
    // With no waiters the list was full, so it is not known which keys were asked for.
    if (!fetched || !source.absent.empty() || results.empty())
      source.paused_until = now + kRefetchDelay;
    return results;
  }

  const Clock& clock_;
  HttpClient& http_;
  std::mutex mutex_;
  std::map<std::string, Source> sources_;
  std::size_t waiting_ = 0;
};

JwksCache::JwksCache(const Clock& clock, HttpClient& http)
    : state_{std::make_shared<State>(clock, http)} {}

void JwksCache::find(const std::string& url, const std::string& key_id,
                     Completion<Lookup> done) const {
  state_->find(url, key_id, std::move(done));
}

}  // namespace gyre
