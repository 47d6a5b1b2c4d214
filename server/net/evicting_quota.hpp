#pragma once

#include <cstddef>
#include <limits>

#include "queue/waker.hpp"
#include "server/runtime/timer_wheel.hpp"

namespace gyre {

/// A limited resource, such as bytes or sockets, that the connections of one loop share. When the
/// limit is passed, the oldest claims are evicted to make room for the newest.
///
/// Threads: that loop's. Ownership: outlives its claims.
class EvictingQuota {
 public:
  /// This many claims always fit, because none counts for more than this fraction of the limit.
  /// Otherwise any other claim would evict a large message that the options allow.
  static constexpr std::size_t kMinClaims = 4;

  /// The amount that one connection holds, until it is released or destroyed.
  class Claim : public ListHook {
   public:
    /// `on_evicted` is called after the claim has been released. It must close the connection, but
    /// must not destroy it.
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

  /// `report` is called for each eviction at the limit, to log and count it.
  explicit EvictingQuota(void (*report)() = nullptr) : report_{report} {}

  /// A lower limit applies at the next hold().
  void set_limit(std::size_t limit) { limit_ = limit; }
  std::size_t used() const { return used_; }

  /// Requires at least one claim.
  void evict_oldest() { evict(claims_.front()); }

 private:
  static void evict(Claim& claim);

  void (*report_)();
  IntrusiveList<Claim> claims_;  // The oldest first.
  std::size_t used_ = 0;
  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace gyre
