#include "server/runtime/asio_reactor.hpp"

#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/runtime/loop.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;

// For this long, the handlers of one poll do their work inline. After that they move long work to
// the loop's queues, so that the remaining ready sockets are reached quickly.
constexpr Duration kInlineTime = kTimeSlice;
// Handlers that keep making each other ready must not keep the loop from flushing.
constexpr Duration kMaxPollTime = Reactor::kSlicesPerPoll * kTimeSlice;

class AsioReactor final : public Reactor {
 public:
  asio::io_context& context() { return context_; }

  void poll() override {
    has_time_ = !std::exchange(is_behind_, false);
    if (context_.poll_one() > 0) {
      const TimePoint start = TimePoint::clock::now();
      while (!is_behind_ && context_.poll_one() > 0) {
        const Duration elapsed = TimePoint::clock::now() - start;
        if (elapsed >= kInlineTime) has_time_ = false;
        is_behind_ = elapsed >= kMaxPollTime;
      }
    }
    has_time_ = false;
  }

  void wait(std::optional<TimePoint> deadline) override {
    // The timer is only ever moved earlier. Moving it costs a system call, while waking too early
    // costs only an empty turn.
    if (deadline && *deadline < timer_at_) set_timer(*deadline);
    has_time_ = !is_behind_;
    context_.run_one();
    poll();
  }

  void wake() override {
    asio::post(context_, [] {});
  }

  bool has_time() const override { return has_time_; }
  bool is_behind() const override { return is_behind_; }

 private:
  void set_timer(TimePoint when) {
    timer_at_ = when;
    timer_.expires_at(when);
    timer_.async_wait([this](boost::system::error_code cancelled) {
      if (!cancelled) timer_at_ = TimePoint::max();
    });
  }

  // Only its own thread touches a socket, so Asio need not lock them.
  asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  asio::steady_timer timer_{context_};
  TimePoint timer_at_ = TimePoint::max();
  bool has_time_ = false;
  bool is_behind_ = false;
};

}  // namespace

std::unique_ptr<Reactor> make_asio_reactor() { return std::make_unique<AsioReactor>(); }

asio::io_context& io_context_of(const Loop& loop) {
  return static_cast<AsioReactor&>(loop.reactor()).context();
}

}  // namespace gyre
