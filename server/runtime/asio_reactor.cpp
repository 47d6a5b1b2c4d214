#include "server/runtime/asio_reactor.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/runtime/loop.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;

// Handlers that keep making each other ready must not keep the loop from flushing.
constexpr std::chrono::milliseconds kMaxPollTime{2};

class AsioReactor final : public Reactor {
 public:
  asio::io_context& context() { return context_; }

  void poll() override {
    if (context_.poll_one() == 0) return;
    const TimePoint end = TimePoint::clock::now() + kMaxPollTime;
    while (context_.poll_one() > 0 && TimePoint::clock::now() < end) {
    }
  }

  void wait(std::optional<TimePoint> deadline) override {
    // The alarm only moves earlier: one that rings too soon costs a turn, moving it a system call.
    if (deadline && *deadline < alarm_at_) set_alarm(*deadline);
    context_.run_one();
    poll();
  }

  void wake() override {
    asio::post(context_, [] {});
  }

 private:
  void set_alarm(TimePoint when) {
    alarm_at_ = when;
    alarm_.expires_at(when);
    alarm_.async_wait([this](boost::system::error_code cancelled) {
      if (!cancelled) alarm_at_ = TimePoint::max();
    });
  }

  // Only its own thread touches a socket, so Asio need not lock them.
  asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  asio::steady_timer alarm_{context_};
  TimePoint alarm_at_ = TimePoint::max();
};

}  // namespace

std::unique_ptr<Reactor> make_asio_reactor() { return std::make_unique<AsioReactor>(); }

asio::io_context& io_context_of(const Loop& loop) {
  return static_cast<AsioReactor&>(loop.reactor()).context();
}

}  // namespace gyre
