#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "server/runtime/completion.hpp"
#include "server/runtime/loop.hpp"
#include "util/expected.hpp"

// Coroutines that run on one loop. Beware that g++ 12 runs the destructor twice for an aggregate or
// a lambda created inside a co_await expression, so store such a value in a variable first. It
// also miscompiles `if (co_await ...)` in a coroutine that has no local variable, so store the
// result in a variable too.

namespace gyre {

/// A coroutine that starts at once and runs until it has to wait. Awaiting it yields its value.
///
/// Destroying it cancels it and everything it awaits: its locals are destroyed, and results that
/// arrive later are dropped. So an object that owns its coroutines needs no other guard against
/// late callbacks, provided that it is not destroyed from inside one of them.
template <class T = Done>
class [[nodiscard]] Async {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  struct promise_type {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(Handle self) noexcept { return self.promise().caller; }
    };

    Async get_return_object() { return Async{Handle::from_promise(*this)}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void return_value(T result) { value.emplace(std::move(result)); }
    void unhandled_exception() noexcept { std::terminate(); }  // Errors are values here.

    std::optional<T> value;
    std::coroutine_handle<> caller = std::noop_coroutine();
  };

  Async() = default;
  Async(Async&& other) noexcept : handle_{std::exchange(other.handle_, {})} {}
  Async& operator=(Async other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Async() {
    if (handle_) handle_.destroy();
  }

  bool running() const noexcept { return handle_ && !handle_.done(); }

  bool await_ready() const noexcept { return handle_.done(); }
  void await_suspend(std::coroutine_handle<> caller) noexcept { handle_.promise().caller = caller; }
  T await_resume() { return std::move(*handle_.promise().value); }

 private:
  explicit Async(Handle handle) : handle_{handle} {}

  Handle handle_;
};

/// Lets a coroutine on `loop` await the result of a call that takes a Completion:
///
///     Future<EngineResult<Done>> future{loop};
///     broker.subscribe(channel, future.completion());
///     const auto result = co_await future;
///
/// If the result is ready before the co_await, the coroutine does not suspend. A later result is
/// delivered through the mailbox.
template <class T>
class Future {
 public:
  explicit Future(Loop& loop) : state_{std::make_shared<State>(loop)} {}
  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) = delete;
  ~Future() {
    if (state_) state_->waiter = {};
  }

  Completion<T> completion() const {
    return [state = state_](T value) {
      if (state->loop.is_current() && !state->waiter) {
        state->value.emplace(std::move(value));
        return;
      }
      state->loop.post([state, later = std::move(value)]() mutable { state->resume(later); });
    };
  }

  /// A task that resumes the waiter directly. Run it on the loop, and not from inside a callback of
  /// the object that is waiting.
  Task resumer() const
    requires std::is_same_v<T, Done>
  {
    return [state = state_] {
      Done done;
      state->resume(done);
    };
  }

  bool await_ready() const noexcept { return state_->value.has_value(); }
  void await_suspend(std::coroutine_handle<> waiter) noexcept { state_->waiter = waiter; }
  T await_resume() { return std::move(*state_->value); }

 private:
  struct State {
    explicit State(Loop& owner) : loop{owner} {}

    void resume(T& result) {
      value.emplace(std::move(result));
      if (waiter) std::exchange(waiter, {}).resume();
    }

    Loop& loop;
    std::optional<T> value;
    std::coroutine_handle<> waiter;
  };

  std::shared_ptr<State> state_;
};

/// Resumes after everything that is now in the loop's mailbox has been handled.
inline Future<Done> after_mailbox(Loop& loop) {
  Future<Done> future{loop};
  loop.post(future.resumer());
  return future;
}

/// Runs the rest of a coroutine, up to its next wait, within the time slice of one kind of Work:
///
///     for (const Item& item : items) {
///       co_await MaybeYield{loop, Work::api};
///       process(item);
///     }
///
/// If the caller is already in that slice and has time left, this only reads the clock. Otherwise
/// the coroutine yields to the back of that kind's queue, and anything may have changed by the time
/// it resumes.
class [[nodiscard]] MaybeYield {
 public:
  MaybeYield(Loop& loop, Work kind) : loop_{loop}, kind_{kind} {}

  bool await_ready() const { return loop_.has_time_for(kind_); }
  void await_suspend(std::coroutine_handle<> waiter) {
    waiter_ = waiter;
    loop_.enqueue(kind_, job_);
  }
  void await_resume() const noexcept {}

 private:
  void resume() { waiter_.resume(); }

  Loop& loop_;
  const Work kind_;
  std::coroutine_handle<> waiter_;
  Timer job_{Waker::to<&MaybeYield::resume>(*this)};
};

}  // namespace gyre
