#include "server/net/socket.hpp"

#include <netdb.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "server/net/send_buffer.hpp"
#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/loop.hpp"
#include "server/runtime/socket_poller.hpp"

namespace gyre {
namespace {

constexpr std::uint32_t kBrokenEvents = EPOLLERR | EPOLLHUP;
constexpr std::uint32_t kInputEvents = EPOLLIN | kBrokenEvents;
constexpr std::uint32_t kOutputEvents = EPOLLOUT | kBrokenEvents;

std::atomic<std::size_t> open_sockets = 0;

class TcpSocket final : public Socket {
 public:
  TcpSocket(Loop& loop, int descriptor) : send_buffer_{loop, descriptor} { ++open_sockets; }

  ~TcpSocket() override {
    poller().remove(fd());
    send_buffer_.prepare_for_close();
    ::close(fd());
    --open_sockets;
  }

  bool watch() { return poller().add(fd(), job_); }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    if (!has_event(kInputEvents)) return 0;
    const ssize_t received = ::recv(fd(), buffer.data(), buffer.size(), 0);
    if (received < 0 && errno == EAGAIN) {
      job_.events &= ~(kInputEvents | EPOLLPRI);
      return 0;
    }
    if (received <= 0) return std::nullopt;
    // A short read has emptied the socket, unless it stopped at the stream's end or at urgent data.
    const auto size = static_cast<std::size_t>(received);
    if (size < buffer.size() && !has_event(EPOLLRDHUP | EPOLLPRI)) job_.events &= ~EPOLLIN;
    return size;
  }

  void await_readable() override {
    awaits_input_ = true;
    if (has_event(kInputEvents)) poller().make_ready(job_);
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
    const auto taken = bytes_taken(::sendmsg(fd(), &message, MSG_NOSIGNAL));
    const std::size_t offered = parts[0].size() + parts[1].size() + parts[2].size();
    send_buffer_.set_incomplete(taken && *taken < offered);
    return taken;
  }

  void await_writable() override {
    send_buffer_.set_incomplete(true);
    send_buffer_.update_watermark();
    awaits_output_ = true;
    job_.events &= ~EPOLLOUT;
    poller().watch_output(fd(), job_);
  }

  void limit_send_buffer(bool on) override { send_buffer_.keep_short(on); }
  std::size_t withheld_capacity() const override { return send_buffer_.withheld_capacity(); }

  std::optional<int> descriptor() const override {
    if (SendBuffer::is_rationing()) return std::nullopt;
    return fd();
  }

  std::size_t on_sent_directly(std::string_view /*offered*/, std::size_t sent) override {
    send_buffer_.on_sent(sent);
    return sent;
  }

  void finish_writing() override {
    send_buffer_.set_incomplete(false);  // The peer can do without TLS's close_notify.
    ::shutdown(fd(), SHUT_WR);
  }

  bool peer_left() const override {
    pollfd events{.fd = fd(), .events = POLLRDHUP};
    return ::poll(&events, 1, 0) > 0;
  }

  std::string peer_address() const override {
    sockaddr_storage storage{};
    auto* const address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    std::array<char, NI_MAXHOST> text{};
    if (::getpeername(fd(), address, &size) == 0) {
      ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    }
    return text.data();
  }

 private:
  int fd() const { return send_buffer_.descriptor(); }
  SocketPoller& poller() const { return socket_poller_of(send_buffer_.loop()); }
  bool has_event(std::uint32_t events) const { return (job_.events & events) != 0; }

  // Reports one event each time, as its last action, because the listener may destroy the socket.
  void report_event() {
    const bool is_readable = awaits_input_ && has_event(kInputEvents);
    if (awaits_output_ && has_event(kOutputEvents)) {
      if (!std::exchange(has_output_turn_, true)) {
        return send_buffer_.loop().dispatch(Work::output, job_);
      }
      awaits_output_ = has_output_turn_ = false;
      if (is_readable) poller().make_ready(job_);
      listener().on_writable();
    } else if (is_readable) {
      awaits_input_ = false;
      listener().on_readable();
    }
  }

  std::optional<std::size_t> send(std::string_view bytes) {
    return bytes_taken(::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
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

  SendBuffer send_buffer_;
  [[no_unique_address]] SocketPoller::Entry job_{Waker::to<&TcpSocket::report_event>(*this)};
  bool awaits_input_ = false;
  bool awaits_output_ = false;
  bool has_output_turn_ = false;  // `job_` has been through the queue for Work::output.
};

}  // namespace

std::size_t accepted_socket_count() { return open_sockets; }

std::unique_ptr<Socket> make_tcp_socket(Loop& loop, int descriptor) {
  auto socket = std::make_unique<TcpSocket>(loop, descriptor);
  if (socket->watch()) return socket;
  const std::string cause = std::generic_category().message(errno);
  static log::Throttled dropped{"connection dropped: it cannot be watched"};
  dropped.error({{"error", cause}});
  return nullptr;
}

}  // namespace gyre
