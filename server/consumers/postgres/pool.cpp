#include "server/consumers/postgres/pool.hpp"

#include <chrono>
#include <utility>

namespace gyre::consumers::postgres {

/// A place in the queue, which a cancelled coroutine gives up too.
class Pool::Waiter {
 public:
  explicit Waiter(Pool& pool)
      : pool_{pool},
        alarm_{pool.loop_},
        place_{pool.waiters_.insert(pool.waiters_.end(), &alarm_)} {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() {
    pool_.waiters_.erase(place_);
    pool_.wake_first_waiter();
  }

  bool has_turn() const { return pool_.free_ > 0 && place_ == pool_.waiters_.begin(); }
  Alarm::Sleep sleep() { return alarm_.sleep_until(pool_.loop_.now() + std::chrono::minutes{1}); }

 private:
  Pool& pool_;
  Alarm alarm_;
  const std::list<Alarm*>::iterator place_;
};

Pool::Lease::Lease(Lease&& other) noexcept
    : pool_{std::exchange(other.pool_, nullptr)}, connection_{std::move(other.connection_)} {}

Pool::Lease::~Lease() {
  if (pool_ == nullptr) return;
  if (connection_ && connection_->is_idle()) pool_->idle_.push_back(std::move(connection_));
  ++pool_->free_;
  pool_->wake_first_waiter();
}

Async<SourceResult<Pool::Lease>> Pool::acquire() {
  {
    Waiter waiter{*this};
    while (!waiter.has_turn()) co_await waiter.sleep();
  }
  Lease lease{*this};
  while (!idle_.empty() && idle_.back()->has_input()) idle_.pop_back();
  if (!idle_.empty()) {
    lease.connection_ = std::move(idle_.back());
    idle_.pop_back();
    co_return lease;
  }
  auto connecting = connector_.connect();
  Connected connected = co_await connecting;
  if (!connected) co_return connected.error();
  lease.connection_ = std::move(*connected);
  co_return lease;
}

void Pool::wake_first_waiter() {
  if (free_ > 0 && !waiters_.empty()) waiters_.front()->wake();
}

}  // namespace gyre::consumers::postgres
