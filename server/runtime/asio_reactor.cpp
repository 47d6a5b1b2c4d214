#include "server/runtime/asio_reactor.hpp"

#include <algorithm>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/runtime/loop.hpp"
#include "server/runtime/socket_poller.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;

// For this long, the handlers of one poll do their work inline. After that they move long work to
// the loop's queues, so that the remaining ready sockets are reached quickly.
constexpr Duration kInlineTime = kTimeSlice;
// Handlers that keep making each other ready must not keep the loop from flushing.
constexpr Duration kMaxPollTime = Reactor::kSlicesPerPoll * kTimeSlice;

// A poll runs Asio's own handlers first, and then those of the accepted sockets. The sockets get a
// slice however long the former took, so that a burst of replies from the backend or from Redis
// does not hold up the clients.
class AsioReactor final : public Reactor {
 public:
  ~AsioReactor() override { sockets_in_asio_.release(); }

  asio::io_context& context() { return context_; }
  SocketPoller& sockets() { return sockets_; }

  void poll() override {
    begin_poll();
    run_socket_handlers(run_asio_handlers());
  }

  void wait(std::optional<TimePoint> deadline) override {
    if (sockets_.has_ready()) return poll();
    // The timer is only ever moved earlier. Moving it costs a system call, while waking too early
    // costs only an empty turn.
    if (deadline && *deadline < timer_at_) set_timer(*deadline);
    if (!asio_watches_sockets_) watch_sockets();
    has_time_ = !is_behind_;
    context_.run_one();

    begin_poll();
    // If the sockets ended the wait, Asio most likely has nothing else, and asking it would cost a
    // system call. Whatever it does have ends the next wait at once.
    run_socket_handlers(asio_watches_sockets_ ? run_asio_handlers() : Duration{});
  }

  void wake() override {
    asio::post(context_, [] {});
  }

  bool has_time() const override { return has_time_; }
  bool is_behind() const override { return is_behind_; }

 private:
  using Descriptor = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

  void begin_poll() {
    has_time_ = !std::exchange(is_behind_, false);
    poll_start_ = TimePoint::clock::now();
  }

  // Returns how long the poll has taken.
  Duration check_time() {
    const Duration elapsed = TimePoint::clock::now() - poll_start_;
    if (elapsed >= kInlineTime) has_time_ = false;
    return elapsed;
  }

  // Returns how long it took.
  Duration run_asio_handlers() {
    Duration elapsed{};
    while (elapsed < kMaxPollTime && context_.poll_one() > 0) elapsed = check_time();
    return elapsed;
  }

  void run_socket_handlers(Duration elapsed) {
    const Duration end = std::max(kMaxPollTime, elapsed + kTimeSlice);
    // Asio reports the sockets' events only after the handlers that it has queued.
    bool may_have_events = !asio_watches_sockets_ || elapsed >= kMaxPollTime;
    while (!is_behind_) {
      // A lone event is seldom followed by another so soon.
      if (may_have_events && !sockets_.has_ready()) may_have_events = sockets_.fetch() > 1;
      if (!sockets_.has_ready()) break;
      sockets_.fire_next();
      is_behind_ = (may_have_events || sockets_.has_ready()) && check_time() >= end;
    }
    has_time_ = false;
  }

  void watch_sockets() {
    asio_watches_sockets_ = true;
    sockets_in_asio_.async_wait(Descriptor::wait_read, [this](boost::system::error_code) {
      asio_watches_sockets_ = false;
    });
  }

  void set_timer(TimePoint when) {
    timer_at_ = when;
    timer_.expires_at(when);
    timer_.async_wait([this](boost::system::error_code cancelled) {
      if (!cancelled) timer_at_ = TimePoint::max();
    });
  }

  SocketPoller sockets_;
  // Only its own thread touches a socket, so Asio need not lock them.
  asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  Descriptor sockets_in_asio_{context_.get_executor(), sockets_.descriptor()};
  asio::steady_timer timer_{context_};
  TimePoint timer_at_ = TimePoint::max();
  TimePoint poll_start_;
  bool asio_watches_sockets_ = false;
  bool has_time_ = false;
  bool is_behind_ = false;
};

AsioReactor& reactor_of(const Loop& loop) { return static_cast<AsioReactor&>(loop.reactor()); }

}  // namespace

std::unique_ptr<Reactor> make_asio_reactor() { return std::make_unique<AsioReactor>(); }

asio::io_context& io_context_of(const Loop& loop) { return reactor_of(loop).context(); }
SocketPoller& socket_poller_of(const Loop& loop) { return reactor_of(loop).sockets(); }

}  // namespace gyre
