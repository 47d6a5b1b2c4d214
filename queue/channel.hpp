#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "channel_state.hpp"
#include "thread_signal.hpp"
#include "waiter.hpp"
#include "waker.hpp"

namespace gyre {

template <class T>
struct Channel;

namespace detail {

struct AsyncAccess;

/// The base of Sender and Receiver: a reference-counted handle to one side of a channel.
template <class T, Side kSide>
class ChannelHandle {
 public:
  using Clock = std::chrono::steady_clock;

  /// An empty handle, as after close() or a move. Its operations return `closed`.
  ChannelHandle() = default;

  ChannelHandle(const ChannelHandle& other) : state_{other.state_} {
    if (state_) state_->add_handle(kSide);
  }
  ChannelHandle(ChannelHandle&&) noexcept = default;
  ChannelHandle& operator=(ChannelHandle other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~ChannelHandle() { close(); }

  /// Releases this handle. Releasing the last handle of a side wakes every waiter of both sides,
  /// even if some wakers throw, and then rethrows the first exception. The destructor does the same
  /// but cannot throw, so call this first if a waker may.
  void close() {
    if (const auto state = std::exchange(state_, nullptr)) state->drop_handle(kSide);
  }

  /// Removes `waiter`, which is parked on this side, in constant time. The handle must be open.
  /// True means that its waker will not be called. False means that the waker has run or is about
  /// to, and the wake-up then passes to the next waiter if there is still a value or a free slot.
  bool cancel(Waiter& waiter) const { return state_ && state_->cancel(kSide, waiter); }

  /// The number of values buffered.
  std::size_t size() const { return state_ ? state_->size() : 0; }

 protected:
  /// Repeats `attempt(waiter)` and sleeps in between.
  template <class Attempt>
  ChannelStatus block(Clock::time_point deadline, Attempt attempt) const {
    ThreadSignal signal;
    Waiter waiter{Waker::to<&ThreadSignal::set>(signal)};
    for (;;) {
      const ChannelStatus status = attempt(waiter);
      if (status != ChannelStatus::would_block) return status;
      if (signal.wait_until(deadline)) continue;
      if (state_->leave_if_listed(kSide, waiter)) return ChannelStatus::timed_out;
      // The waiter was chosen just before the deadline. Its waker is about to set `signal`, which
      // must outlive that.
      signal.wait_until(ThreadSignal::kNever);
    }
  }

  std::shared_ptr<ChannelState<T>> state_;

 private:
  friend Channel<T>;
  friend AsyncAccess;
};

}  // namespace detail

/// The sending side of a Channel. A send moves from `value` only if it returns `ok`, so a failed
/// one leaves the value with the caller.
template <class T>
class Sender : public detail::ChannelHandle<T, detail::Side::sending> {
 public:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] ChannelStatus try_send(T&& value) const { return attempt(value, nullptr); }

  /// Blocks while the channel is full.
  [[nodiscard]] ChannelStatus send(T&& value) const {
    return send_until(std::move(value), Clock::time_point::max());
  }

  [[nodiscard]] ChannelStatus send_until(T&& value, Clock::time_point deadline) const {
    return this->block(deadline, [&](Waiter& waiter) { return attempt(value, &waiter); });
  }

  /// As try_send(), but on `would_block` puts `waiter` last among the waiters. Once woken, it must
  /// try again or be cancelled.
  [[nodiscard]] ChannelStatus send_or_park(T&& value, Waiter& waiter) const {
    return attempt(value, &waiter);
  }

 private:
  ChannelStatus attempt(T& value, Waiter* waiter) const {
    return this->state_ ? this->state_->send(value, waiter) : ChannelStatus::closed;
  }
};

/// The receiving side of a Channel. A receive leaves `out` holding a value if it returns `ok`, and
/// empty if not. The value is there before any waker runs, so one that throws cannot lose it.
template <class T>
class Receiver : public detail::ChannelHandle<T, detail::Side::receiving> {
 public:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] ChannelStatus try_receive(std::optional<T>& out) const {
    return attempt(out, nullptr);
  }

  /// Blocks while the channel is empty.
  [[nodiscard]] ChannelStatus receive(std::optional<T>& out) const {
    return receive_until(out, Clock::time_point::max());
  }

  [[nodiscard]] ChannelStatus receive_until(std::optional<T>& out,
                                            Clock::time_point deadline) const {
    return this->block(deadline, [&](Waiter& waiter) { return attempt(out, &waiter); });
  }

  /// As try_receive(), but on `would_block` puts `waiter` last among the waiters. Once woken, it
  /// must try again or be cancelled.
  [[nodiscard]] ChannelStatus receive_or_park(std::optional<T>& out, Waiter& waiter) const {
    return attempt(out, &waiter);
  }

 private:
  ChannelStatus attempt(std::optional<T>& out, Waiter* waiter) const {
    out.reset();
    return this->state_ ? this->state_->receive(out, waiter) : ChannelStatus::closed;
  }
};

/// A FIFO between any number of senders and receivers:
///
///     auto [sender, receiver] = Channel<Job>::bounded(64);
///
/// Handles are copied to share a side. When the last sender goes, receivers get what is buffered
/// and then `closed`; when the last receiver goes, the buffer is dropped and sends fail.
///
/// Waiters are woken in order of arrival, one for each value or free slot. A wake-up reserves
/// nothing: a waiter that comes too late waits again, behind the others.
///
/// Wakers and destructors of values run outside the lock and may use the channel. (What is left of
/// a moved-from value is destroyed inside it.) An exception from a waker leaves through the
/// operation that called it, which has taken effect. For Asio, see async_channel.hpp.
///
/// Threads: any, and a handle's const members from several at once.
template <class T>
struct Channel {
  Sender<T> sender;
  Receiver<T> receiver;

  /// Holds at most `capacity` values. Throws std::invalid_argument for 0.
  static Channel bounded(std::size_t capacity) {
    if (capacity == 0) throw std::invalid_argument{"a channel's capacity must be 1 or more"};
    Channel channel;
    channel.sender.state_ = std::make_shared<detail::ChannelState<T>>(capacity);
    channel.receiver.state_ = channel.sender.state_;
    return channel;
  }

  /// Sends never wait.
  static Channel unbounded() { return bounded(detail::ChannelState<T>::kUnbounded); }
};

}  // namespace gyre
