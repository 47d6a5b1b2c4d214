#pragma once

#include <cstddef>
#include <limits>

#include "queue/waker.hpp"
#include "server/runtime/timer_wheel.hpp"

namespace gyre {

/// An amount of something, such as bytes or sockets, that the connections of one loop share. Past
/// the limit, the claims that have been held longest are evicted to make room for the newest.
///
/// Threads: that loop's. Ownership: outlives its claims.
class EvictingQuota {
 public:
  /// So many claims always fit, because none counts for more than its part of the limit. Otherwise
  /// a large message that the options allow would be evicted by any other claim.
  static constexpr std::size_t kLeastClaims = 4;

  /// What one connection holds, until release() or its end.
  class Claim : public ListHook {
   public:
    /// `on_evicted` must end the connection, but not destroy it. The claim is released by then.
    explicit Claim(Waker on_evicted) : on_evicted_{on_evicted} {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { release(); }

    /// Sets the amount. A claim that is in `quota` already keeps its age. Other claims may be
    /// evicted, but never this one.
    void hold(EvictingQuota& quota, std::size_t amount);
    void release();

   private:
    friend class EvictingQuota;

    Waker on_evicted_;
    EvictingQuota* quota_ = nullptr;
    std::size_t amount_ = 0;
  };

  /// `report` logs and counts an eviction at the limit.
  explicit EvictingQuota(void (*report)() = nullptr) : report_{report} {}

  /// A lower limit applies at the next hold().
  void set_limit(std::size_t limit) { limit_ = limit; }
  std::size_t used() const { return used_; }

  /// There must be a claim.
  void evict_oldest() { evict(claims_.front()); }

 private:
  static void evict(Claim& claim);

  void (*report_)();
  IntrusiveList<Claim> claims_;  // The oldest first.
  std::size_t used_ = 0;
  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace gyre
