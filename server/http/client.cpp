#include "server/http/client.hpp"

#include <algorithm>
#include <functional>
#include <optional>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/impl/src.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <openssl/x509v3.h>

#include "server/http/client_request.hpp"

namespace gyre {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr int kMaxRedirects = 5;
constexpr std::size_t kReadSize = 16 * 1024;
// Also bounds a chunk's extensions and the trailer, which Beast parses only when they are whole.
constexpr std::size_t kMaxHeadSize = 64 * 1024;

/// Made on first use: the roots take a megabyte, and most servers never make an HTTPS call.
asio::ssl::context& system_tls_context() {
  static asio::ssl::context context = [] {
    asio::ssl::context made{asio::ssl::context::tls_client};
    SSL_CTX_set_min_proto_version(made.native_handle(), TLS1_2_VERSION);
    made.set_verify_mode(asio::ssl::verify_peer);
    made.set_default_verify_paths();
    return made;
  }();
  return context;
}

bool is_redirect(int status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

/// One call, with a connection for each redirect. Its pending operations keep it alive.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(asio::io_context& context, HttpClient::Request request, Completion<HttpClient::Result> done)
      : request_{std::move(request)},
        done_{std::move(done)},
        deadline_{context, request_.timeout},
        resolver_{context},
        socket_{context} {}

  void start() {
    deadline_.async_wait(then(&Call::on_deadline));
    dial();
  }

 private:
  /// A handler that runs `step` unless the call has ended. The type is erased so that Asio's
  /// operations are instantiated once.
  template <class... Args>
  std::function<void(Args...)> then(void (Call::*step)(Args...)) {
    return [self = shared_from_this(), step](Args... args) {
      if (self->done_) (self.get()->*step)(args...);
    };
  }

  void on_deadline(error_code /*error*/) {
    const auto limit = std::chrono::duration_cast<std::chrono::milliseconds>(request_.timeout);
    fail("timed out after " + std::to_string(limit.count()) + " ms");
  }

  void dial() {
    auto prepared = prepare_request(request_);
    if (!prepared) return finish(std::move(prepared.error()));
    outgoing_ = std::move(*prepared);

    error_code not_an_address;
    const auto address = asio::ip::make_address(outgoing_.host, not_an_address);
    host_is_name_ = not_an_address.failed();
    if (!host_is_name_) return connect({tcp::endpoint{address, outgoing_.port}});

    activity_ = "resolving the host name";
    // Asio runs getaddrinfo() on a thread of its own.
    resolver_.async_resolve(outgoing_.host, std::to_string(outgoing_.port),
                            tcp::resolver::numeric_service, then(&Call::on_resolved));
  }

  void on_resolved(error_code error, const tcp::resolver::results_type& results) {
    if (error) return fail(error.message());
    connect({results.begin(), results.end()});
  }

  void connect(const std::vector<tcp::endpoint>& endpoints) {
    activity_ = "connecting";
    asio::async_connect(socket_, endpoints, then(&Call::on_connected));
  }

  void on_connected(error_code error, const tcp::endpoint& /*peer*/) {
    if (error) return fail(error.message());
    if (!outgoing_.secure) return write();

    activity_ = "negotiating TLS";
    SSL* ssl = tls_.emplace(socket_, system_tls_context()).native_handle();
    const char* host = outgoing_.host.c_str();
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    const bool named =
        host_is_name_ ? SSL_set_tlsext_host_name(ssl, host) == 1 && SSL_set1_host(ssl, host) == 1
                      : X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) == 1;
    if (!named) return fail("the host name cannot be checked against a certificate");
    tls_->async_handshake(asio::ssl::stream_base::client, then(&Call::on_handshake));
  }

  void on_handshake(error_code error) {
    if (!error) return write();
    const long verdict = SSL_get_verify_result(tls_->native_handle());
    if (verdict == X509_V_OK) return fail(error.message());
    fail(std::string{"certificate refused ("} + X509_verify_cert_error_string(verdict) + ")");
  }

  void write() {
    activity_ = "sending the request";
    const auto bytes = asio::buffer(std::as_const(outgoing_.bytes));
    if (tls_) return asio::async_write(*tls_, bytes, then(&Call::on_written));
    asio::async_write(socket_, bytes, then(&Call::on_written));
  }

  void on_written(error_code error, std::size_t /*size*/) {
    if (error) return fail(error.message());
    activity_ = "reading the reply";
    expect_reply();
    read();
  }

  void expect_reply() {
    parser_.emplace();
    parser_->header_limit(kMaxHeadSize);
    parser_->body_limit(request_.max_body_size);
    parser_->skip(request_.method == "HEAD");
  }

  void read() {
    const auto space = input_.prepare(kReadSize);
    if (tls_) return tls_->async_read_some(space, then(&Call::on_read));
    socket_.async_read_some(space, then(&Call::on_read));
  }

  void on_read(error_code error, std::size_t size) {
    input_.commit(size);
    // Many servers close without TLS's farewell. A reply that states its length is still checked.
    if (error == asio::error::eof || error == asio::ssl::error::stream_truncated) return on_end();
    if (!error) error = parse();

    if (error == http::error::body_limit) {
      return fail("the body is larger than " + std::to_string(request_.max_body_size) + " bytes");
    }
    if (error) return fail(error.message());
    if (parser_->is_done()) return on_reply();
    read();
  }

  error_code parse() {
    error_code error;
    while (!error && input_.size() > 0 && !parser_->is_done()) {
      input_.consume(parser_->put(input_.data(), error));
      const bool interim = parser_->is_done() && parser_->get().result_int() < 200;
      if (interim) expect_reply();
    }
    if (error != http::error::need_more) return error;
    return input_.size() > kMaxHeadSize ? error_code{http::error::header_limit} : error_code{};
  }

  void on_end() {
    error_code error = http::error::partial_message;
    if (parser_->is_header_done()) parser_->put_eof(error);
    if (!parser_->is_done()) return fail("the connection was closed");
    on_reply();
  }

  void on_reply() {
    auto reply = parser_->release();
    const auto status = static_cast<int>(reply.result_int());
    const auto location = reply[http::field::location];
    if (request_.method == "GET" && is_redirect(status) && !location.empty()) {
      return follow({location.data(), location.size()});
    }

    HttpClient::Response response{.status = status, .body = std::move(reply.body())};
    for (const auto& field : reply) {
      response.headers.emplace_back(field.name_string(), field.value());
    }
    finish(std::move(response));
  }

  void follow(std::string_view location) {
    activity_ = "following a redirect";
    if (++redirects_ > kMaxRedirects) return fail("too many redirects");
    if (auto error = redirect_request(request_, location)) return fail(error->message);
    hang_up();
    tls_.reset();
    input_.clear();
    dial();
  }

  void hang_up() {
    error_code ignored;
    ignored = socket_.close(ignored);
  }

  void fail(const std::string& what) { finish(HttpClient::Error{what + " while " + activity_}); }

  void finish(HttpClient::Result result) {
    deadline_.cancel();
    resolver_.cancel();
    hang_up();
    std::exchange(done_, nullptr)(std::move(result));
  }

  HttpClient::Request request_;
  Completion<HttpClient::Result> done_;  // Empty once the call has ended.
  PreparedRequest outgoing_;
  bool host_is_name_ = false;
  int redirects_ = 0;
  const char* activity_ = "starting";

  asio::steady_timer deadline_;
  tcp::resolver resolver_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  boost::beast::flat_buffer input_;
  std::optional<http::response_parser<http::string_body>> parser_;
};

class AsyncClient final : public HttpClient {
 public:
  explicit AsyncClient(asio::io_context& context) : context_{context} {}

  void send(Request request, Completion<Result> done) override {
    auto call = std::make_shared<Call>(context_, std::move(request), std::move(done));
    asio::post(context_, [call = std::move(call)] { call->start(); });
  }

 private:
  asio::io_context& context_;
};

class BlockingClient final : public HttpClient {
 public:
  void send(Request request, Completion<Result> done) override {
    asio::io_context context{1};
    AsyncClient{context}.send(std::move(request), std::move(done));
    context.run();
  }
};

}  // namespace

std::unique_ptr<HttpClient> make_http_client(asio::io_context& context) {
  return std::make_unique<AsyncClient>(context);
}

std::unique_ptr<HttpClient> make_blocking_http_client() {
  return std::make_unique<BlockingClient>();
}

}  // namespace gyre
