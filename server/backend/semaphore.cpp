#include "server/backend/semaphore.hpp"

#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "queue/channel.hpp"

namespace gyre {

// Each free permit is a token in a Channel. A Channel's wake-up reserves nothing, so a new caller
// could take the token before the woken one reaches its loop, and send that one to the back of the
// queue. To prevent this, the first waiter takes the token inside the wake-up, under the same lock
// as the token's release.
struct Semaphore::State {
  struct Token {};

  State(std::size_t count, std::size_t queue_limit)
      : free{Channel<Token>::bounded(count)}, max_waiting{queue_limit} {
    while (free.sender.try_send({}) == ChannelStatus::ok) {
    }
  }

  std::mutex mutex;
  const Channel<Token> free;
  const std::size_t max_waiting;
  std::size_t waiting = 0;
  std::size_t waiting_bytes = 0;
  Completion<Permit> next_holder;  // Of the waiter that has just taken a released token.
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
    std::ignore = state_->free.sender.try_send({});
    const Completion<Permit> next = std::exchange(state_->next_holder, nullptr);
    lock.unlock();
    if (next) next(std::make_shared<HeldPermit>(state_));
  }

 private:
  const std::shared_ptr<State> state_;
};

// One caller's entry in the queue.
class Semaphore::PendingAcquire {
 public:
  enum class Attempt { acquired, waiting, rejected };

  /// After a wait, `done` gets the permit, or null if the time has run out.
  PendingAcquire(State& state, std::size_t bytes, Completion<Permit> done)
      : state_{state}, bytes_{bytes}, done_{std::move(done)} {}
  PendingAcquire(const PendingAcquire&) = delete;
  PendingAcquire& operator=(const PendingAcquire&) = delete;
  ~PendingAcquire() { leave(); }

  Attempt try_acquire_or_wait(Loop& loop, std::optional<Duration> timeout) {
    const std::lock_guard lock{state_.mutex};
    std::optional<State::Token> token;
    if (state_.free.receiver.try_receive(token) == ChannelStatus::ok) return Attempt::acquired;
    if (state_.waiting == state_.max_waiting || state_.waiting_bytes >= kMaxWaitingBytes.bytes()) {
      return Attempt::rejected;
    }
    std::ignore = state_.free.receiver.receive_or_park(token, waiter_);
    ++state_.waiting;
    state_.waiting_bytes += bytes_;
    if (timeout) loop.schedule(deadline_, *timeout);
    return Attempt::waiting;
  }

 private:
  // Runs on the thread that releases a token, with the state's mutex held.
  void on_token() {
    std::optional<State::Token> token;
    std::ignore = state_.free.receiver.receive_or_park(token, waiter_);
    remove_from_totals();
    state_.next_holder = std::move(done_);
  }

  void on_deadline() {
    if (leave()) done_(nullptr);
  }

  // Returns false if it was not in the queue.
  bool leave() {
    const std::lock_guard lock{state_.mutex};
    if (!state_.free.receiver.cancel(waiter_)) return false;
    remove_from_totals();
    return true;
  }

  void remove_from_totals() {
    --state_.waiting;
    state_.waiting_bytes -= bytes_;
  }

  State& state_;
  const std::size_t bytes_;
  Completion<Permit> done_;
  Waiter waiter_{Waker::to<&PendingAcquire::on_token>(*this)};
  Timer deadline_{Waker::to<&PendingAcquire::on_deadline>(*this)};
};

Semaphore::Semaphore(std::size_t count, std::size_t max_waiting)
    : state_{std::make_shared<State>(count, max_waiting)} {}

Async<Expected<Permit, Semaphore::Error>> Semaphore::acquire(Loop& loop,
                                                             std::optional<Duration> timeout,
                                                             std::size_t bytes) {
  Future<Permit> granted{loop};
  PendingAcquire pending{*state_, bytes, granted.completion()};
  const PendingAcquire::Attempt attempt = pending.try_acquire_or_wait(loop, timeout);
  if (attempt == PendingAcquire::Attempt::acquired)
    co_return Permit{std::make_shared<HeldPermit>(state_)};
  if (attempt == PendingAcquire::Attempt::rejected) co_return Error::queue_full;

  Permit permit = co_await granted;
  if (!permit) co_return Error::timed_out;
  co_return permit;
}

bool Semaphore::has_free() const { return state_->free.receiver.size() > 0; }

}  // namespace gyre
