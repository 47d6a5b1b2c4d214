#include "server/net/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include <boost/asio/basic_stream_socket.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>

#include "server/net/send_buffer.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/loop.hpp"
#include "util/callback_guard.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Protocol = asio::generic::stream_protocol;
using Stream = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;

std::atomic<std::size_t> open_sockets = 0;

class TcpSocket final : public Socket {
 public:
  TcpSocket(Loop& loop, Stream stream) : loop_{loop}, stream_{std::move(stream)} { ++open_sockets; }
  ~TcpSocket() override { --open_sockets; }

  void read(std::span<char> buffer) override {
    if (!std::exchange(queue_next_read_, false)) return start_read(buffer);
    queued_read_ =
        std::make_unique<QueuedRead>(buffer, Waker::to<&TcpSocket::run_queued_read>(*this));
    stream_.async_wait(Stream::wait_read, callback_guard_.wrap([this](error_code) {
      loop_.dispatch(Work::accept, queued_read_->job);
    }));
  }

  void queue_next_read() override { queue_next_read_ = true; }

  std::size_t read_now(std::span<char> buffer) override {
    const ssize_t size = ::recv(stream_.native_handle(), buffer.data(), buffer.size(), 0);
    return size > 0 ? static_cast<std::size_t>(size) : 0;
  }

  std::optional<std::size_t> write(std::string_view bytes) override {
    const auto taken = SendBuffer::is_rationing() ? send_rationed(bytes) : send(bytes);
    send_buffer_.set_incomplete(taken && *taken < bytes.size());
    return taken;
  }

  std::optional<std::size_t> write_parts(std::span<const std::string_view, 3> parts) override {
    if (SendBuffer::is_rationing()) return Socket::write_parts(parts);
    std::array<iovec, 3> vectors{};
    std::ranges::transform(parts, vectors.begin(), [](std::string_view part) {
      return iovec{const_cast<char*>(part.data()), part.size()};
    });
    msghdr message{};
    message.msg_iov = vectors.data();
    message.msg_iovlen = vectors.size();
    const auto taken = bytes_taken(::sendmsg(stream_.native_handle(), &message, MSG_NOSIGNAL));
    const std::size_t offered = parts[0].size() + parts[1].size() + parts[2].size();
    send_buffer_.set_incomplete(taken && *taken < offered);
    return taken;
  }

  void await_writable() override {
    send_buffer_.set_incomplete(true);
    send_buffer_.update_watermark();
    stream_.async_wait(Stream::wait_write, callback_guard_.wrap([this](error_code) {
      loop_.dispatch(Work::output, writable_);
    }));
  }

  void limit_send_buffer(bool on) override { send_buffer_.keep_short(on); }
  std::size_t withheld_capacity() const override { return send_buffer_.withheld_capacity(); }

  std::optional<int> descriptor() const override {
    if (SendBuffer::is_rationing()) return std::nullopt;
    return stream_.native_handle();
  }

  void on_sent_directly(std::size_t bytes) override { send_buffer_.on_sent(bytes); }

  void finish_writing() override {
    send_buffer_.set_incomplete(false);  // The peer can do without TLS's close_notify.
    ::shutdown(stream_.native_handle(), SHUT_WR);
  }

  bool peer_left() const override {
    pollfd events{.fd = stream_.native_handle(), .events = POLLRDHUP};
    return ::poll(&events, 1, 0) > 0;
  }

  std::string peer_address() const override {
    error_code error;
    const Protocol::endpoint peer = stream_.remote_endpoint(error);
    std::array<char, NI_MAXHOST> text{};
    if (!error) {
      ::getnameinfo(peer.data(), static_cast<socklen_t>(peer.size()), text.data(), text.size(),
                    nullptr, 0, NI_NUMERICHOST);
    }
    return text.data();
  }

 private:
  struct QueuedRead {
    QueuedRead(std::span<char> into, Waker read) : buffer{into}, job{read} {}

    std::span<char> buffer;
    Timer job;
  };

  void start_read(std::span<char> buffer) {
    stream_.async_read_some(
        asio::buffer(buffer.data(), buffer.size()),
        callback_guard_.wrap([this](error_code, std::size_t size) { listener().on_read(size); }));
  }

  void run_queued_read() {
    const std::span<char> buffer = std::exchange(queued_read_, nullptr)->buffer;
    const std::size_t size = read_now(buffer);
    size > 0 ? listener().on_read(size) : start_read(buffer);
  }

  std::optional<std::size_t> send(std::string_view bytes) {
    return bytes_taken(::send(stream_.native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  }

  // Sends one ration after another for as long as the kernel passes them on, so a peer that keeps
  // up is not slowed down.
  std::optional<std::size_t> send_rationed(std::string_view bytes) {
    std::size_t total = 0;
    while (total < bytes.size()) {
      const std::string_view step = bytes.substr(total, send_buffer_.room());
      if (step.empty()) break;
      const std::optional<std::size_t> taken = send(step);
      if (!taken) return std::nullopt;
      total += *taken;
      if (*taken < step.size()) break;
    }
    return total;
  }

  std::optional<std::size_t> bytes_taken(ssize_t sent) {
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return std::nullopt;
    const auto taken = static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
    send_buffer_.on_sent(taken);
    return taken;
  }

  void on_writable() { listener().on_writable(); }

  Loop& loop_;
  mutable Stream stream_;  // Asio's native_handle() is not const.
  SendBuffer send_buffer_{loop_, stream_.native_handle()};
  Timer writable_{Waker::to<&TcpSocket::on_writable>(*this)};
  std::unique_ptr<QueuedRead> queued_read_;
  bool queue_next_read_ = true;
  CallbackGuard callback_guard_;
};

}  // namespace

std::size_t accepted_socket_count() { return open_sockets; }

std::unique_ptr<Socket> make_tcp_socket(Loop& loop, int descriptor) {
  Stream stream{io_context_of(loop).get_executor()};
  error_code error;
  // The family matters only for opening a socket, and this one is open.
  if (stream.assign(Protocol{AF_UNSPEC, IPPROTO_TCP}, descriptor, error)) {
    ::close(descriptor);
    static log::Throttled dropped{"connection dropped: it cannot be watched"};
    dropped.error({{"error", error.message()}});
    return nullptr;
  }
  return std::make_unique<TcpSocket>(loop, std::move(stream));
}

}  // namespace gyre
