#include "server/net/resolver.hpp"

#include <netdb.h>

#include <array>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "util/networks.hpp"

namespace gyre {

/// The state that lookup threads share with the resolver. It outlives the resolver if they do.
struct Resolver::Shared {
  std::mutex mutex;
  Post post;                     // Empty once stopped.
  Resolver* resolver = nullptr;  // For the resolver's thread only. Null once it is gone.
};

Resolver::Resolver(const Clock& clock, Post post, Lookup lookup)
    : clock_{clock}, lookup_{std::move(lookup)}, shared_{std::make_shared<Shared>()} {
  shared_->post = std::move(post);
  shared_->resolver = this;
}

Resolver::~Resolver() {
  stop();
  shared_->resolver = nullptr;
}

void Resolver::stop() {
  const std::scoped_lock lock{shared_->mutex};
  shared_->post = nullptr;
}

void Resolver::resolve(const std::string& host, Query& query, Callback done) {
  // A copy, because the callback may reset or destroy `query`.
  const Query callback = query = std::make_shared<Callback>(std::move(done));
  if (is_ip_address(host)) return (*callback)(std::vector{host});
  if (cache_.size() >= kMaxNames && !cache_.contains(host)) {
    std::erase_if(cache_, [](const auto& other) { return !other.second.pending; });
  }
  CacheEntry& entry = cache_[host];
  const bool fresh = entry.last_result && clock_.now() < entry.expiry;
  if (!fresh && !entry.pending) entry.pending = start_lookup(host);
  if (!entry.pending) {
    // No lookup can start now, and a stale result is better than none.
    return (*callback)(entry.last_result.value_or(NetError{"too many lookups are in progress"}));
  }
  // A lookup can outlast the timeouts of many callers, so drop those that have cancelled.
  if (entry.queries.size() == entry.queries.capacity()) {
    std::erase_if(entry.queries, [](const auto& other) { return other.expired(); });
  }
  entry.queries.push_back(callback);
}

bool Resolver::start_lookup(const std::string& host) {
  if (lookups_ == kMaxLookups) return false;
  const auto work = [shared = shared_, lookup = lookup_, host] {
    const auto deliver = [shared, host, result = lookup(host)] {
      if (shared->resolver != nullptr) shared->resolver->on_result(host, result);
    };
    const std::scoped_lock lock{shared->mutex};
    if (shared->post) shared->post(deliver);
  };
  try {
    // getaddrinfo() cannot be interrupted, and the server's shutdown must not wait for it.
    std::thread{work}.detach();
  } catch (const std::system_error&) {
    return false;
  }
  ++lookups_;
  return true;
}

void Resolver::on_result(const std::string& host, const DnsResult& result) {
  --lookups_;
  const TimePoint expiry = clock_.now() + (result ? kAddressTtl : kFailureTtl);
  const CacheEntry previous = std::exchange(cache_.at(host), CacheEntry{result, expiry});
  for (const auto& weak : previous.queries) {
    if (const Query callback = weak.lock()) (*callback)(result);
  }
}

DnsResult Resolver::system_lookup(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &found); error != 0) {
    return NetError{gai_strerror(error)};
  }
  std::vector<std::string> addresses;
  for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(next->ai_addr, next->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  freeaddrinfo(found);
  return addresses;
}

}  // namespace gyre
