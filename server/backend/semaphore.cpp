#include "server/backend/semaphore.hpp"

#include <mutex>
#include <utility>

#include <boost/intrusive/list.hpp>

namespace gyre {

// A released permit goes straight to the first waiter, so a new caller cannot overtake one that is
// still being woken. So `free` is zero while anyone waits.
struct Semaphore::State {
  struct Waiter : boost::intrusive::list_base_hook<> {
    std::size_t bytes = 0;
    Completion<Permit> done;  // Gets null if the time has run out.
  };

  State(std::size_t count, std::size_t queue_limit) : free{count}, max_waiting{queue_limit} {}

  // Call it with the mutex held. Returns the waiter's completion, to be called outside the lock.
  Completion<Permit> remove(Waiter& waiter) {
    waiters.erase(waiters.iterator_to(waiter));
    waiting_bytes -= waiter.bytes;
    return std::move(waiter.done);
  }

  std::mutex mutex;
  std::size_t free;
  const std::size_t max_waiting;
  boost::intrusive::list<Waiter> waiters;
  std::size_t waiting_bytes = 0;
};

// What a Permit points to. If it reaches a waiter that has been cancelled, it is destroyed and so
// released again.
class Semaphore::HeldPermit {
 public:
  explicit HeldPermit(std::shared_ptr<State> state) : state_{std::move(state)} {}
  HeldPermit(const HeldPermit&) = delete;
  HeldPermit& operator=(const HeldPermit&) = delete;

  ~HeldPermit() {
    std::unique_lock lock{state_->mutex};
    if (state_->waiters.empty()) {
      ++state_->free;
      return;
    }
    const Completion<Permit> next = state_->remove(state_->waiters.front());
    lock.unlock();
    next(std::make_shared<HeldPermit>(state_));
  }

 private:
  const std::shared_ptr<State> state_;
};

// One caller's place in the queue. It leaves at its deadline, or when it is destroyed.
struct Semaphore::PendingAcquire {
  // Call it with the mutex held.
  PendingAcquire(State& owner, std::size_t bytes, Completion<Permit> done)
      : state{owner}, waiter{{}, bytes, std::move(done)} {
    state.waiters.push_back(waiter);
    state.waiting_bytes += bytes;
  }
  ~PendingAcquire() { leave(); }

  void on_deadline() {
    if (const Completion<Permit> done = leave()) done(nullptr);
  }

  // Returns null if it was not in the queue.
  Completion<Permit> leave() {
    const std::lock_guard lock{state.mutex};
    return waiter.is_linked() ? state.remove(waiter) : nullptr;
  }

  State& state;
  State::Waiter waiter;
  Timer deadline{Waker::to<&PendingAcquire::on_deadline>(*this)};
};

Semaphore::Semaphore(std::size_t count, std::size_t max_waiting)
    : state_{std::make_shared<State>(count, max_waiting)} {}

Async<Expected<Permit, Semaphore::Error>> Semaphore::acquire(Loop& loop,
                                                             std::optional<Duration> timeout,
                                                             std::size_t bytes) {
  std::unique_lock lock{state_->mutex};
  if (state_->free > 0) {
    --state_->free;
    co_return Permit{std::make_shared<HeldPermit>(state_)};
  }
  if (state_->waiters.size() == state_->max_waiting ||
      state_->waiting_bytes >= kMaxWaitingBytes.bytes()) {
    co_return Error::queue_full;
  }
  Future<Permit> granted{loop};
  PendingAcquire pending{*state_, bytes, granted.completion()};
  lock.unlock();

  if (timeout) loop.schedule(pending.deadline, *timeout);
  Permit permit = co_await granted;
  if (!permit) co_return Error::timed_out;
  co_return permit;
}

bool Semaphore::has_free() const {
  const std::lock_guard lock{state_->mutex};
  return state_->free > 0;
}

}  // namespace gyre
