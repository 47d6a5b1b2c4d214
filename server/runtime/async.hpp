#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "server/runtime/completion.hpp"
#include "server/runtime/loop.hpp"
#include "util/expected.hpp"

// Coroutines on one loop. g++ 12 destroys twice an aggregate or a lambda that is created inside a
// co_await expression: name such a value first.

namespace gyre {

/// A coroutine that starts at once and runs until it has to wait. Awaiting it yields its value.
///
/// Destroying it cancels it, with all it awaits: its locals are destroyed and late answers are
/// dropped. So an object that owns its coroutines needs no other guard against late callbacks, as
/// long as it is not destroyed from inside one.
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

/// Brings the outcome of a call that takes a Completion back to a coroutine on `loop`:
///
///     Answer<EngineResult<Done>> answer{loop};
///     broker.subscribe(channel, answer.completion());
///     const auto result = co_await answer;
///
/// An outcome that is there before the co_await costs no wait; a later one comes by the mailbox.
template <class T>
class Answer {
 public:
  explicit Answer(Loop& loop) : state_{std::make_shared<State>(loop)} {}
  Answer(Answer&&) noexcept = default;
  Answer& operator=(Answer&&) = delete;
  ~Answer() {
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

  /// For an event that is already on the loop, and outside any callback of the waiting object.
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

    void resume(T& outcome) {
      value.emplace(std::move(outcome));
      if (waiter) std::exchange(waiter, {}).resume();
    }

    Loop& loop;
    std::optional<T> value;
    std::coroutine_handle<> waiter;
  };

  std::shared_ptr<State> state_;
};

/// Resumes once all that is now in the loop's mailbox has been dealt with.
inline Answer<Done> after_mail(Loop& loop) {
  Answer<Done> answer{loop};
  loop.post(answer.resumer());
  return answer;
}

/// Resumes once the mailboxes have room. Await it only if they have none.
inline Answer<Done> room(Loop& loop) {
  Answer<Done> answer{loop};
  loop.when_room(answer.resumer());
  return answer;
}

/// Has the rest of a coroutine, up to its next wait, run in a time slice for one kind of Work:
///
///     for (const Item& item : items) {
///       co_await TurnFor{loop, Work::api};
///       process(item);
///     }
///
/// In such a slice it costs one reading of the clock. Otherwise, or when the slice is over, the
/// coroutine waits at the back of that queue, and anything may have changed when it resumes.
class [[nodiscard]] TurnFor {
 public:
  TurnFor(Loop& loop, Work kind) : loop_{loop}, kind_{kind} {}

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
  Timer job_{Waker::to<&TurnFor::resume>(*this)};
};

}  // namespace gyre
