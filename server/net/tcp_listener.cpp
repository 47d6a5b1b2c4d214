#include "server/net/tcp_listener.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <deque>
#include <limits>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>

#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/log.hpp"
#include "server/runtime/process.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr Duration kRetryDelay = 100ms;
// How long to wait at the socket limit, while other sockets are being closed to make room.
constexpr Duration kSocketLimitDelay = 2ms;
constexpr Duration kErrorLogInterval = 1min;
constexpr int kBacklog = 65535;  // The kernel cuts it down to net.core.somaxconn.

// Descriptors that any listener has accepted, and that no loop has made a socket of yet.
std::atomic<std::size_t> queued_descriptors = 0;

template <int Name>
using TcpOption = asio::detail::socket_option::integer<IPPROTO_TCP, Name>;

// Prefers the first IPv4 address of a name, which is what most clients of "localhost" expect.
tcp::endpoint resolve(asio::io_context& context, const std::string& address, std::uint16_t port) {
  if (address.empty()) {
    error_code no_ipv6;
    return {tcp::acceptor{context}.open(tcp::v6(), no_ipv6) ? tcp::v4() : tcp::v6(), port};
  }
  const bool bracketed = address.starts_with('[') && address.ends_with(']');
  const auto found =
      tcp::resolver{context}.resolve(bracketed ? address.substr(1, address.size() - 2) : address,
                                     std::to_string(port), tcp::resolver::numeric_service);
  for (const auto& entry : found) {
    if (entry.endpoint().address().is_v4()) return entry.endpoint();
  }
  return found.begin()->endpoint();
}

std::string explain(const error_code& error) {
  if (error == asio::error::address_in_use) {
    return "the port is already in use; stop the program that has it, or choose another";
  }
  if (error == asio::error::access_denied) return "permission denied; choose a port above 1023";
  return error.message();
}

}  // namespace

class TcpListener::Acceptor {
 public:
  Acceptor(LoopGroup& loops, const std::string& address, std::uint16_t port, OnAccept on_accept)
      : loops_{loops}, on_accept_{std::move(on_accept)}, socket_{io_context_of(loops[0])} {
    const tcp::endpoint wanted = resolve(io_context_of(loops[0]), address, port);
    socket_.open(wanted.protocol());
    if (wanted.address().is_v6()) socket_.set_option(asio::ip::v6_only{false});
    socket_.set_option(tcp::acceptor::reuse_address{true});
    // Accepted sockets inherit these. Keep-alive finds dead peers that the protocol does not ping.
    socket_.set_option(tcp::no_delay{true});
    socket_.set_option(tcp::acceptor::keep_alive{true});
    socket_.set_option(TcpOption<TCP_KEEPIDLE>{60});
    socket_.set_option(TcpOption<TCP_KEEPINTVL>{15});
    socket_.non_blocking(true);
    socket_.bind(wanted);
    socket_.listen(kBacklog);
    endpoint_ = socket_.local_endpoint();
    while (queues_.size() < loops.size()) queues_.emplace_back(*this, loops[queues_.size()]);
  }

  const tcp::endpoint& endpoint() const { return endpoint_; }

  void limit_sockets(std::size_t count) { max_sockets_ = count; }
  void start() { await_connection(); }

  void close() {
    closed_ = true;
    accept_.cancel();
    socket_.close();
  }

 private:
  // The accepted descriptors that one loop has not started serving yet. Used only on that loop.
  class AcceptQueue {
   public:
    AcceptQueue(Acceptor& acceptor, Loop& loop) : acceptor_{acceptor}, loop_{loop} {}
    ~AcceptQueue() {
      for (const int descriptor : descriptors_) ::close(descriptor);
      queued_descriptors -= descriptors_.size();
    }

    void add(int descriptor) {
      descriptors_.push_back(descriptor);
      if (!job_.pending()) loop_.enqueue(Work::accept, job_);
    }

   private:
    void serve_some() {
      do {
        auto socket = make_tcp_socket(loop_, descriptors_.front());
        descriptors_.pop_front();
        --queued_descriptors;
        if (socket && !acceptor_.closed_) acceptor_.on_accept_(loop_, std::move(socket));
        if (descriptors_.empty()) return;
      } while (!loop_.slice_is_over());
      loop_.enqueue(Work::accept, job_);
    }

    Acceptor& acceptor_;
    Loop& loop_;
    std::deque<int> descriptors_;
    Timer job_{Waker::to<&AcceptQueue::serve_some>(*this)};
  };

  void await_connection() {
    socket_.async_wait(tcp::acceptor::wait_read, [this](error_code cancelled) {
      if (!cancelled && !closed_) loops_[0].enqueue(Work::accept, accept_);
    });
  }

  void accept_some() {
    do {
      if (queued_descriptors + accepted_socket_count() >= max_sockets_) {
        return loops_[0].schedule(accept_, kSocketLimitDelay);
      }
      const int descriptor =
          ::accept4(socket_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (descriptor >= 0) {
        hand_to_next_loop(descriptor);
      } else if (errno == EAGAIN) {
        return await_connection();
      } else if (errno != ECONNABORTED && errno != EINTR) {
        return back_off(errno);
      }
    } while (!loops_[0].slice_is_over());
    loops_[0].enqueue(Work::accept, accept_);
  }

  void hand_to_next_loop(int descriptor) {
    ++queued_descriptors;
    const std::size_t index = accepted_count_++ % loops_.size();
    loops_[index].post([&queue = queues_[index], descriptor] { queue.add(descriptor); });
  }

  // The connection stays in the backlog, so waiting for readiness would be a busy loop.
  void back_off(int error) {
    Loop& loop = loops_[0];
    loop.schedule(accept_, kRetryDelay);
    if (loop.now() < next_error_log_) return;
    next_error_log_ = loop.now() + kErrorLogInterval;
    if (error == EMFILE) {
      log::error("new connections must wait: the descriptor limit is reached; raise ulimit -n",
                 {{"limit", descriptor_limit()}});
    } else {
      log::error("new connections must wait", {{"error", std::generic_category().message(error)}});
    }
  }

  LoopGroup& loops_;
  OnAccept on_accept_;
  tcp::acceptor socket_;
  tcp::endpoint endpoint_;
  std::size_t accepted_count_ = 0;
  std::deque<AcceptQueue> queues_;  // One for each loop.
  std::atomic<std::size_t> max_sockets_ = std::numeric_limits<std::size_t>::max();
  std::atomic<bool> closed_ = false;
  Timer accept_{Waker::to<&Acceptor::accept_some>(*this)};
  TimePoint next_error_log_;
};

TcpListener::TcpListener(LoopGroup& loops, const std::string& address, std::uint16_t port,
                         OnAccept on_accept) {
  try {
    acceptor_ = std::make_unique<Acceptor>(loops, address, port, std::move(on_accept));
  } catch (const boost::system::system_error& failure) {
    throw std::runtime_error{"cannot listen on " + address + ":" + std::to_string(port) + ": " +
                             explain(failure.code())};
  }
}

TcpListener::~TcpListener() = default;

std::string TcpListener::address() const { return acceptor_->endpoint().address().to_string(); }
std::uint16_t TcpListener::port() const { return acceptor_->endpoint().port(); }
void TcpListener::limit_sockets(std::size_t count) { acceptor_->limit_sockets(count); }
void TcpListener::start() { acceptor_->start(); }
void TcpListener::close() { acceptor_->close(); }

}  // namespace gyre
