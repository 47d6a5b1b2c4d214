#pragma once

// Channel's operations for Boost.Asio (1.81 or later). The only header here that needs it.

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/cancellation_type.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/system/error_code.hpp>

#include "channel.hpp"

namespace gyre {
namespace detail {

struct AsyncAccess {
  template <class T, Side kSide>
  static const std::shared_ptr<ChannelState<T>>& state(const ChannelHandle<T, kSide>& handle) {
    return handle.state_;
  }
};

// Sending and receiving have one interface. A successful send empties `value`, and a successful
// receive fills it.
template <Side kSide, class T>
ChannelStatus transfer(ChannelState<T>& state, std::optional<T>& value, Waiter* waiter) {
  if constexpr (kSide == Side::receiving) {
    return state.receive(value, waiter);
  } else {
    const ChannelStatus status = state.send(*value, waiter);
    if (status == ChannelStatus::ok) value.reset();
    return status;
  }
}

inline boost::system::error_code to_error(ChannelStatus status) noexcept {
  if (status == ChannelStatus::ok) return {};
  return boost::asio::error::broken_pipe;
}

/// A send or receive that has to wait. The channel's list of waiters owns it while it is parked,
/// and the executor's queue owns it after its wake-up. Everything except wake() runs on the
/// handler's executor.
template <Side kSide, class T, class Handler, class Executor>
class ParkedTransfer {
 public:
  ParkedTransfer(std::shared_ptr<ChannelState<T>> state, std::optional<T> value, Handler handler,
                 const Executor& executor)
      : state_{std::move(state)},
        value_{std::move(value)},
        handler_{std::move(handler)},
        work_{executor} {
    if (auto slot = boost::asio::get_associated_cancellation_slot(handler_); slot.is_connected()) {
      slot.assign([this](boost::asio::cancellation_type type) {
        if (type != boost::asio::cancellation_type::none) cancel();
      });
    }
  }

  ~ParkedTransfer() {
    // An executor that shuts down destroys the operation without running it. Its wake-up then
    // passes to the next waiter.
    if (!status_) state_->cancel(kSide, waiter_);
  }

  static void start(std::unique_ptr<ParkedTransfer> self) {
    // The handler must not run inside the call that started the operation.
    if (!park(self)) self.release()->wake();
  }

 private:
  // Once parked, the operation may complete on another thread at any moment, so it must not be
  // touched again here.
  static bool park(std::unique_ptr<ParkedTransfer>& self) {
    const ChannelStatus status = transfer<kSide>(*self->state_, self->value_, &self->waiter_);
    if (status == ChannelStatus::would_block) {
      [[maybe_unused]] const auto* const owned_by_the_channel = self.release();
      return true;
    }
    self->status_ = to_error(status);
    return false;
  }

  void wake() {
    const Executor executor = work_.get_executor();
    boost::asio::defer(executor, [self = std::unique_ptr<ParkedTransfer>{this}]() mutable {
      if (self->status_ || !park(self)) complete(std::move(self));
    });
  }

  void cancel() {
    if (status_) return;
    status_ = boost::asio::error::operation_aborted;
    if (state_->cancel(kSide, waiter_)) wake();
  }

  // Freed first, so that the handler can reuse the memory.
  static void complete(std::unique_ptr<ParkedTransfer> self) {
    boost::asio::get_associated_cancellation_slot(self->handler_).clear();
    Handler handler = std::move(self->handler_);
    std::optional<T> value = std::move(self->value_);
    const boost::system::error_code status = *self->status_;
    self.reset();
    std::move(handler)(status, std::move(value));
  }

  std::shared_ptr<ChannelState<T>> state_;
  std::optional<T> value_;
  Handler handler_;
  boost::asio::executor_work_guard<Executor> work_;
  Waiter waiter_{Waker::to<&ParkedTransfer::wake>(*this)};
  std::optional<boost::system::error_code> status_;  // Set once the outcome is decided.
};

// Handlers are deferred, not posted: within one io_context, handing a value on then takes no lock
// of the scheduler's and wakes no other thread, which would cost more than the transfer.
template <Side kSide, class T, class Executor, class Token>
auto async_transfer(const Executor& fallback, const ChannelHandle<T, kSide>& handle,
                    std::optional<T> offered, Token&& token) {
  const auto initiate = [fallback, &handle](auto handler, std::optional<T> value) {
    auto executor = boost::asio::get_associated_executor(handler, fallback);
    const auto& state = AsyncAccess::state(handle);
    // If the operation will probably wait, preparing it at once saves taking the lock twice.
    const ChannelStatus status = !state ? ChannelStatus::closed
                                 : state->looks_blocked(kSide)
                                     ? ChannelStatus::would_block
                                     : transfer<kSide>(*state, value, nullptr);
    if (status != ChannelStatus::would_block) {
      boost::asio::defer(
          executor, [handler = std::move(handler), value = std::move(value), status]() mutable {
            std::move(handler)(to_error(status), std::move(value));
          });
      return;
    }
    using Parked = ParkedTransfer<kSide, T, decltype(handler), decltype(executor)>;
    Parked::start(std::make_unique<Parked>(state, std::move(value), std::move(handler), executor));
  };
  return boost::asio::async_initiate<Token, void(boost::system::error_code, std::optional<T>)>(
      initiate, token, std::move(offered));
}

}  // namespace detail

/// Sends `value`, waiting for room. Completes as `void(error_code, std::optional<T> unsent)` with
/// success, `broken_pipe` (either side has no handle left) or `operation_aborted`; a failure
/// returns the value.
///
/// The handler runs on its associated executor, by default `executor`, and never inside this call.
/// If another handler of that executor's context made it ready, it runs once that has returned.
/// Every type of per-operation cancellation is supported, since an aborted operation has had no
/// effect; emit the signal on the handler's executor.
///
/// Ownership: `sender` must live until the operation starts (for a coroutine, until co_await).
/// One that waits counts as work of its executor, whose context must outlive the wait: before
/// destroying that, cancel the operation or close either side.
template <class Executor, class T, class Token>
auto async_send(const Executor& executor, const Sender<T>& sender, std::type_identity_t<T> value,
                Token&& token) {
  return detail::async_transfer(executor, sender, std::optional<T>{std::in_place, std::move(value)},
                                std::forward<Token>(token));
}

/// Receives a value, waiting for one. Completes as `void(error_code, std::optional<T> value)` with
/// success, `broken_pipe` (closed, and no value is left) or `operation_aborted`. In all else it
/// is like async_send().
template <class Executor, class T, class Token>
auto async_receive(const Executor& executor, const Receiver<T>& receiver, Token&& token) {
  return detail::async_transfer(executor, receiver, std::optional<T>{}, std::forward<Token>(token));
}

}  // namespace gyre
