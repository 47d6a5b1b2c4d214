#include "server/http_client/connection.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <new>
#include <optional>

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

class AsioConnection final : public ClientConnection,
                             public std::enable_shared_from_this<AsioConnection> {
 public:
  explicit AsioConnection(asio::io_context& context) : socket_{context}, rest_timer_{context} {}

  void connect(const std::vector<std::string>& addresses, std::uint16_t port,
               Callback done) override {
    std::vector<Protocol::endpoint> endpoints;
    for (const std::string& text : addresses) {
      error_code unusable;
      const auto address = asio::ip::make_address(text, unusable);
      if (!unusable) endpoints.emplace_back(tcp::endpoint{address, port});
    }
    connect_to(endpoints, [this, next = then(std::move(done))](error_code error, std::size_t size) {
      if (!error) error = socket_.set_option(tcp::no_delay{true}, error);
      next(error, size);
    });
  }

  void connect_local(const std::string& path, Callback done) override {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.size() >= sizeof address.sun_path) {
      return refuse("the path is too long for a socket", std::move(done));
    }
    path.copy(address.sun_path, path.size());
    connect_to({Protocol::endpoint{&address, sizeof address}}, then(std::move(done)));
  }

  void start_tls(const TlsContext& context, const std::string& host, Callback done) override {
    SSL* ssl = SSL_new(context.get());
    if (ssl == nullptr) throw std::bad_alloc{};
    tls_.emplace(socket_, ssl);
    if (!address_peer(ssl, host)) {
      return refuse("the host name cannot be checked against a certificate", std::move(done));
    }
    const Handler next = then([ssl, done = std::move(done)](const Outcome& outcome) {
      const long verdict = SSL_get_verify_result(ssl);
      if (outcome || verdict == X509_V_OK || SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE)
        return done(outcome);
      done(HttpClient::Error{std::string{"certificate refused ("} +
                             X509_verify_cert_error_string(verdict) + ")"});
    });
    tls_->async_handshake(asio::ssl::stream_base::client,
                          [next](error_code error) { next(error, 0); });
  }

  void write(std::string_view bytes, Callback done) override {
    if (tls_) return asio::async_write(*tls_, asio::buffer(bytes), then(std::move(done)));
    asio::async_write(socket_, asio::buffer(bytes), then(std::move(done)));
  }

  void read(std::span<char> space, Callback done) override {
    Handler handler = [next = then(std::move(done))](error_code error, std::size_t size) {
      // Many servers close without TLS's farewell. A reply that states its length is still checked.
      const bool end = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
      next(end ? error_code{} : error, size);
    };
    const auto buffer = asio::buffer(space.data(), space.size());
    if (tls_) return tls_->async_read_some(buffer, std::move(handler));
    socket_.async_read_some(buffer, std::move(handler));
  }

  void close() override {
    error_code ignored;
    ignored = socket_.close(ignored);
  }

  void rest(Duration limit, std::function<void()> on_lost) override {
    on_lost_ = std::move(on_lost);
    rest_timer_.expires_after(limit);
    rest_timer_.async_wait(in_this_rest(&AsioConnection::lose));
    watch();
  }

  bool wake() override {
    ++rests_ended_;
    on_lost_ = nullptr;
    rest_timer_.cancel();
    error_code error;
    error = socket_.cancel(error);
    return !error && is_quiet();
  }

 private:
  /// The type is erased so that Asio's operations are instantiated once.
  using Handler = std::function<void(error_code, std::size_t)>;

  Handler then(Callback done) {
    return [self = shared_from_this(), done = std::move(done)](error_code error, std::size_t size) {
      done(error ? Outcome{HttpClient::Error{error.message()}} : Outcome{size});
    };
  }

  void refuse(const char* cause, Callback done) {
    asio::post(socket_.get_executor(),
               [cause, done = std::move(done)] { done(HttpClient::Error{cause}); });
  }

  void connect_to(const std::vector<Protocol::endpoint>& endpoints, Handler handler) {
    asio::async_connect(socket_, endpoints,
                        [next = std::move(handler)](error_code error, const Protocol::endpoint&) {
                          next(error, 0);
                        });
  }

  /// A handler that was already due when its rest ended cannot be cancelled, and must do nothing.
  std::function<void(error_code)> in_this_rest(void (AsioConnection::*step)()) {
    return [weak = weak_from_this(), rest = rests_ended_, step](error_code /*error*/) {
      const auto self = weak.lock();
      if (self && self->rests_ended_ == rest) (self.get()->*step)();
    };
  }

  void watch() {
    socket_.async_wait(Protocol::socket::wait_read, in_this_rest(&AsioConnection::on_readable));
  }

  void on_readable() {
    if (is_quiet()) return watch();
    lose();
  }

  void lose() {
    ++rests_ended_;
    std::exchange(on_lost_, nullptr)();
  }

  bool is_quiet() {
    if (tls_) {
      // TLS's farewell may have been read together with the last reply.
      const SSL* ssl = tls_->native_handle();
      if (SSL_has_pending(ssl) == 1 || BIO_ctrl_pending(SSL_get_rbio(ssl)) > 0) return false;
    }
    // Taken, not peeked at: a close that leaves the farewell unread would reset the connection.
    std::array<char, 1024> discarded;
    return ::recv(socket_.native_handle(), discarded.data(), discarded.size(), MSG_DONTWAIT) < 0 &&
           errno == EAGAIN;
  }

  Protocol::socket socket_;
  std::optional<asio::ssl::stream<Protocol::socket&>> tls_;
  asio::steady_timer rest_timer_;
  std::function<void()> on_lost_;
  std::uint64_t rests_ended_ = 0;
};

}  // namespace

std::shared_ptr<ClientConnection> make_client_connection(asio::io_context& context) {
  return std::make_shared<AsioConnection>(context);
}

}  // namespace gyre
