#include "server/net/outbound_connection.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <new>
#include <optional>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/impl/src.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

namespace gyre {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Protocol = asio::generic::stream_protocol;

/// The type is erased so that each of Asio's operations is instantiated only once.
using IoHandler = std::function<void(error_code, std::size_t)>;

}  // namespace

struct OutboundConnection::Stream {
  explicit Stream(asio::io_context& context) : socket{context}, idle_timer{context} {}

  void connect(const std::vector<Protocol::endpoint>& endpoints, IoHandler handler) {
    asio::async_connect(socket, endpoints,
                        [next = std::move(handler)](error_code error, const Protocol::endpoint&) {
                          next(error, 0);
                        });
  }

  /// Whether the peer has neither closed nor sent anything.
  bool is_quiet() {
    if (tls) {
      // A close_notify alert may have been read together with the last reply.
      const SSL* ssl = tls->native_handle();
      if (SSL_has_pending(ssl) == 1 || BIO_ctrl_pending(SSL_get_rbio(ssl)) > 0) return false;
    }
    // A peek would not do: closing a socket that has unread bytes resets the connection.
    std::array<char, 1024> discarded;
    return ::recv(socket.native_handle(), discarded.data(), discarded.size(), MSG_DONTWAIT) < 0 &&
           errno == EAGAIN;
  }

  Protocol::socket socket;
  std::optional<asio::ssl::stream<Protocol::socket&>> tls;
  asio::steady_timer idle_timer;
};

OutboundConnection::OutboundConnection(asio::io_context& context)
    : stream_{std::make_unique<Stream>(context)} {}

OutboundConnection::~OutboundConnection() = default;

auto OutboundConnection::make_handler(Callback done) {
  return IoHandler{
      [self = shared_from_this(), done = std::move(done)](error_code error, std::size_t size) {
        done(error ? Result{NetError{error.message()}} : Result{size});
      }};
}

void OutboundConnection::fail_later(const char* cause, Callback done) {
  asio::post(stream_->socket.get_executor(),
             [cause, done = std::move(done)] { done(NetError{cause}); });
}

void OutboundConnection::connect(const std::vector<std::string>& addresses, std::uint16_t port,
                                 Callback done) {
  std::vector<Protocol::endpoint> endpoints;
  for (const std::string& text : addresses) {
    error_code invalid;
    const auto address = asio::ip::make_address(text, invalid);
    if (!invalid) endpoints.emplace_back(tcp::endpoint{address, port});
  }
  stream_->connect(
      endpoints, [this, next = make_handler(std::move(done))](error_code error, std::size_t size) {
        if (!error) error = stream_->socket.set_option(tcp::no_delay{true}, error);
        next(error, size);
      });
}

void OutboundConnection::connect_unix(const std::string& path, Callback done) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return fail_later("the path is too long for a socket", std::move(done));
  }
  path.copy(address.sun_path, path.size());
  stream_->connect({Protocol::endpoint{&address, sizeof address}}, make_handler(std::move(done)));
}

void OutboundConnection::start_tls(const TlsContext& context, const std::string& host,
                                   Callback done) {
  SSL* ssl = SSL_new(context.get());
  if (ssl == nullptr) throw std::bad_alloc{};
  stream_->tls.emplace(stream_->socket, ssl);
  if (!set_expected_peer(ssl, host)) {
    return fail_later("the host name cannot be checked against a certificate", std::move(done));
  }
  const IoHandler next = make_handler([ssl, done = std::move(done)](const Result& result) {
    const long verification = SSL_get_verify_result(ssl);
    if (result || verification == X509_V_OK || SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE)
      return done(result);
    done(NetError{std::string{"certificate refused ("} +
                  X509_verify_cert_error_string(verification) + ")"});
  });
  stream_->tls->async_handshake(asio::ssl::stream_base::client,
                                [next](error_code error) { next(error, 0); });
}

void OutboundConnection::write(std::string_view bytes, Callback done) {
  IoHandler handler = make_handler(std::move(done));
  if (stream_->tls)
    return asio::async_write(*stream_->tls, asio::buffer(bytes), std::move(handler));
  asio::async_write(stream_->socket, asio::buffer(bytes), std::move(handler));
}

void OutboundConnection::read(std::span<char> buffer, Callback done) {
  IoHandler handler = [next = make_handler(std::move(done))](error_code error, std::size_t size) {
    // Many servers close without a close_notify alert. A reply that states its length is still
    // checked against that length.
    const bool ended = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
    next(ended ? error_code{} : error, size);
  };
  const auto space = asio::buffer(buffer.data(), buffer.size());
  if (stream_->tls) return stream_->tls->async_read_some(space, std::move(handler));
  stream_->socket.async_read_some(space, std::move(handler));
}

void OutboundConnection::close() {
  error_code ignored;
  ignored = stream_->socket.close(ignored);
}

void OutboundConnection::begin_idle(Duration timeout, std::function<void()> on_unusable) {
  on_unusable_ = std::move(on_unusable);
  idle_guard_.emplace();
  stream_->idle_timer.expires_after(timeout);
  stream_->idle_timer.async_wait(idle_guard_->wrap([this](error_code) { report_unusable(); }));
  watch_while_idle();
}

bool OutboundConnection::end_idle() {
  idle_guard_.reset();
  on_unusable_ = nullptr;
  stream_->idle_timer.cancel();
  error_code error;
  error = stream_->socket.cancel(error);
  return !error && stream_->is_quiet();
}

void OutboundConnection::watch_while_idle() {
  stream_->socket.async_wait(Protocol::socket::wait_read, idle_guard_->wrap([this](error_code) {
    stream_->is_quiet() ? watch_while_idle() : report_unusable();
  }));
}

void OutboundConnection::report_unusable() {
  idle_guard_.reset();
  std::exchange(on_unusable_, nullptr)();
}

}  // namespace gyre
