#include "bench/load/tcp_connection.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace gyre::load {
namespace {

/// Every connection of a thread reads into this, so it stays in the cache.
thread_local std::array<char, 2 << 20> read_buffer;

constexpr const char* closed_by_server = "the server closed the connection";

std::string describe_connect_error(const Address& address, int error) {
  std::string text = "cannot connect to " + address.authority() + ": " + std::strerror(error);
  if (error != EADDRNOTAVAIL) return text;
  return text + "; if the local ports have run out, widen net.ipv4.ip_local_port_range";
}

std::string tls_problem(SSL* tls) {
  const long verification = SSL_get_verify_result(tls);
  const char* reason = verification != X509_V_OK ? X509_verify_cert_error_string(verification)
                                                 : ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  if (!reason) return closed_by_server;
  return std::string{"TLS: "} + reason + (verification != X509_V_OK ? " (see --ca-file)" : "");
}

}  // namespace

Endpoint::Endpoint(const Address& where, const std::string& ca_file) : address{where} {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    throw Failure{"cannot resolve " + address.host + ": " + gai_strerror(error)};
  }
  // A name such as localhost often has an IPv6 address on which nothing listens.
  const addrinfo* chosen = found;
  while (chosen && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (!chosen) chosen = found;
  resolved_size = chosen->ai_addrlen;
  std::memcpy(&resolved, chosen->ai_addr, resolved_size);
  freeaddrinfo(found);

  if (!address.tls) return;
  tls.reset(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_verify(tls.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(tls.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
  // Browsers are the clients that matter, and a server may follow the client's order. Chrome and
  // Firefox put AES-128-GCM first on hardware with AES, where OpenSSL would put AES-256-GCM.
  SSL_CTX_set_ciphersuites(
      tls.get(), "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  // Browsers offer these groups. With the system's default, the clients could have more work than
  // the server.
  SSL_CTX_set1_groups_list(tls.get(), "X25519:P-256:P-384");
  // Otherwise OpenSSL reads a record's header and its body with a system call each.
  SSL_CTX_set_read_ahead(tls.get(), 1);
  if (ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(tls.get());
  } else if (SSL_CTX_load_verify_file(tls.get(), ca_file.c_str()) != 1) {
    throw Failure{"--ca-file: no certificate can be read from " + ca_file};
  }
}

void TcpConnection::open() {
  const auto fail = [&] { return Failure{describe_connect_error(address(), errno)}; };
  socket_ = socket(endpoint_.resolved.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (socket_ < 0) throw fail();
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // Close with a reset. Otherwise the ports of one run would be in TIME_WAIT during the next.
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket_, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);

  const auto* peer = reinterpret_cast<const sockaddr*>(&endpoint_.resolved);
  if (connect(socket_, peer, endpoint_.resolved_size) < 0 && errno != EINPROGRESS) throw fail();
  if (endpoint_.tls) start_tls();
  connected_ = false;
  awaits_writable_ = true;
  input_.clear();
  poller_.add(socket_, *this, EPOLLIN | EPOLLOUT);
}

void TcpConnection::adopt(int socket) {
  socket_ = socket;
  connected_ = true;
  poller_.add(socket_, *this, EPOLLIN);
}

void TcpConnection::shrink_receive_buffer() {
  const int bytes = 4096;
  setsockopt(socket_, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
}

void TcpConnection::record_arrival_times() {
  const int on = 1;
  setsockopt(socket_, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
  records_arrivals_ = true;
}

void TcpConnection::read_arrival_time() {
  // It only peeks, because OpenSSL may be the one that reads.
  iovec bytes{read_buffer.data(), read_buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control{};
  msghdr message{.msg_iov = &bytes,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const bool stamped = recvmsg(socket_, &message, MSG_PEEK) > 0 && CMSG_FIRSTHDR(&message);
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  arrival_time_ = Clock::now();
  if (!stamped) return;
  timespec stamp{};
  std::memcpy(&stamp, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof stamp);
  arrival_time_ -=
      since_epoch - std::chrono::seconds{stamp.tv_sec} - std::chrono::nanoseconds{stamp.tv_nsec};
}

void TcpConnection::start_tls() {
  tls_ = SSL_new(endpoint_.tls.get());
  SSL_set_fd(tls_, socket_);
  SSL_set_connect_state(tls_);
  const char* host = address().host.c_str();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_), host) == 1) return;
  SSL_set1_host(tls_, host);
  SSL_set_tlsext_host_name(tls_, host);
}

void TcpConnection::offer_session_of(const TcpConnection& other) {
  if (tls_ && other.tls_) SSL_set_session(tls_, SSL_get_session(other.tls_));
}

bool TcpConnection::is_resumed() const { return tls_ && SSL_session_reused(tls_) == 1; }

void TcpConnection::close() {
  if (!is_open()) return;
  SSL_free(tls_);
  tls_ = nullptr;
  ::close(socket_);
  socket_ = -1;
  output_.clear();
  sent_ = 0;
}

void TcpConnection::close_with_error(const std::string& reason) {
  close();
  on_lost(reason);
}

void TcpConnection::send(std::string_view bytes) {
  if (!is_open()) return;
  output_ += bytes;
  if (!awaits_writable_) flush();
}

void TcpConnection::on_ready(std::uint32_t events) {
  if (!is_open()) return;
  if (!connected_) {
    int error = 0;
    socklen_t size = sizeof error;
    if (events & EPOLLERR) getsockopt(socket_, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error) return close_with_error(describe_connect_error(address(), error));
    connected_ = true;
  }
  if (records_arrivals_) read_arrival_time();
  if (events & ~EPOLLOUT) tls_ ? receive_tls() : receive();
  if (is_open() && (awaits_writable_ || has_unsent())) flush();
}

void TcpConnection::flush() {
  bool full = false;
  while (has_unsent()) {
    const std::string_view rest = std::string_view{output_}.substr(sent_);
    const auto sent = tls_ ? SSL_write(tls_, rest.data(), static_cast<int>(rest.size()))
                           : ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent <= 0) {
      full = tls_ ? SSL_want_write(tls_) : errno == EAGAIN;
      break;
    }
    sent_ += static_cast<std::size_t>(sent);
    if (sent_ < output_.size()) continue;
    output_.clear();
    sent_ = 0;
  }
  if (full == awaits_writable_) return;
  awaits_writable_ = full;
  poller_.change(socket_, *this, full ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void TcpConnection::receive() {
  const ssize_t size = recv(socket_, read_buffer.data(), read_buffer.size(), 0);
  if (size > 0) return accept_input({read_buffer.data(), static_cast<std::size_t>(size)});
  if (size == 0) return close_with_error(closed_by_server);
  if (errno != EAGAIN) close_with_error(std::strerror(errno));
}

void TcpConnection::receive_tls() {
  // Epoll reports what is left in the socket, but not what OpenSSL has read ahead. So this reads
  // until OpenSSL holds no whole record, which saves a last read that would find nothing.
  for (bool more = true; more && tls_;) {
    std::size_t size = 0;
    int result = 0;
    while (more && read_buffer.size() - size >= SSL3_RT_MAX_PLAIN_LENGTH) {
      result = SSL_read(tls_, read_buffer.data() + size, SSL3_RT_MAX_PLAIN_LENGTH);
      if (result > 0) size += static_cast<std::size_t>(result);
      more = result > 0 && SSL_has_pending(tls_) == 1;
    }
    const int error = SSL_get_error(tls_, result);
    const bool over = result <= 0 && error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE;
    const std::string problem = over ? tls_problem(tls_) : "";
    if (size > 0) accept_input({read_buffer.data(), size});
    if (over && is_open()) close_with_error(problem);
  }
}

void TcpConnection::accept_input(std::string_view bytes) {
  // An unfinished message is completed a little at a time, so that the rest need not be copied.
  constexpr std::size_t least_step = 4096;
  while (!input_.empty() && !bytes.empty()) {
    const std::size_t step = std::min(bytes.size(), std::max(least_step, input_.size()));
    std::string_view rest = input_.append(bytes.substr(0, step));
    on_input(rest);
    if (!is_open()) return;
    const std::size_t not_yet_taken = rest.size() <= step ? rest.size() : 0;
    input_.erase(0, input_.size() - rest.size() + not_yet_taken);
    bytes.remove_prefix(step - not_yet_taken);
  }
  if (!bytes.empty()) {
    on_input(bytes);
    input_ = bytes;
  }
  if (input_.size() > max_message_bytes && is_open())
    close_with_error("the server sent an endless message");
}

}  // namespace gyre::load
