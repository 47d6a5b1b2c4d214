#include "server/cli/blocking_websocket.hpp"

#include <array>
#include <functional>
#include <optional>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "config/schema/text.hpp"
#include "server/http_client/request.hpp"
#include "server/net/outbound_connection.hpp"
#include "server/net/resolver.hpp"
#include "util/base64.hpp"
#include "util/strings.hpp"
#include "util/url.hpp"

namespace gyre::cli {

namespace asio = boost::asio;
namespace beast = boost::beast;
using beast::error_code;

/// The server's own outbound connection, with its TLS checks and error messages, as a synchronous
/// stream for Beast. Unlike Asio's blocking calls it has a timeout. Throws RetryableError.
class BlockingStream {
 public:
  using executor_type = asio::io_context::executor_type;

  BlockingStream(const Origin& origin, Duration timeout) : timeout_{timeout} {
    const SystemClock clock;
    Resolver resolver{clock, [this](std::function<void()> task) { asio::post(context_, task); }};
    Resolver::Query query;
    resolver.resolve(origin.host, query, store_in(addresses_));
    require(addresses_, "resolving the host name");
    connection_->connect(**addresses_, origin.port, store_in(sent_));
    require(sent_, "connecting");
    if (!origin.secure) return;
    connection_->start_tls(origin.tls, origin.host, store_in(sent_));
    require(sent_, "negotiating TLS");
  }

  executor_type get_executor() { return context_.get_executor(); }

  /// Never fails. A lost connection shows in a read, after whatever the peer still sent.
  std::size_t write_some(const auto& buffers, error_code& error) {
    error = {};
    if (sent_ && *sent_) {
      output_ = beast::buffers_to_string(buffers);
      connection_->write(output_, store_in(sent_));
      wait_for(sent_);
    }
    return asio::buffer_size(buffers);
  }

  std::size_t read_some(const auto& buffers, error_code& error) {
    if (unread_.size() == 0 && !closing) read_more();
    error = unread_.size() == 0 ? error_code{asio::error::eof} : error_code{};
    const std::size_t size = asio::buffer_copy(buffers, unread_);
    unread_ += size;
    return size;
  }

  // Beast requires these, but does not call them.
  std::size_t write_some(const auto& buffers);
  std::size_t read_some(const auto& buffers);

  // Destroying the stream is what closes the connection.
  friend void teardown(beast::role_type, BlockingStream&, error_code& error) { error = {}; }
  friend void beast_close_socket(BlockingStream&) {}

  std::function<void(std::string_view)> on_input;  ///< If set, it sees all bytes before Beast.
  std::function<void()> ping;  ///< Called when the peer is silent. Unset during the handshake.
  TimePoint deadline = TimePoint::max();
  bool closing = false;  ///< Reads find the end of the stream instead of waiting.

 private:
  template <class Result>
  static Completion<const Result&> store_in(std::optional<Result>& slot) {
    slot.reset();
    return [&slot](const Result& result) { slot = result; };
  }

  bool wait_for(const auto& slot) {
    const TimePoint end = TimePoint::clock::now() + timeout_;
    while (!slot && context_.run_one_until(end) > 0) continue;
    // The process may have been suspended, with the result waiting all along.
    if (!slot) context_.poll();
    return slot.has_value();
  }

  std::string timeout_text() const { return config::format_duration(timeout_); }

  void require(const auto& slot, const std::string& activity) {
    if (!wait_for(slot)) {
      throw RetryableError{"timed out after " + timeout_text() + " while " + activity};
    }
    if (!*slot) throw RetryableError{slot->error().message + " while " + activity};
  }

  void read_more() {
    if (TimePoint::clock::now() > deadline) {
      throw RetryableError{"the server did not answer in time"};
    }
    connection_->read(input_, store_in(received_));
    if (!wait_for(received_)) {
      if (!ping) throw RetryableError{"no answer in " + timeout_text()};
      ping();
      if (!wait_for(received_)) {
        throw RetryableError{"the server did not answer a ping in " + timeout_text()};
      }
    }
    require(received_, "reading");
    if (on_input) on_input({input_.data(), **received_});
    unread_ = asio::buffer(input_, **received_);
  }

  const Duration timeout_;

  // An operation that has timed out is still in progress, so all that it borrows is a member.
  std::optional<DnsResult> addresses_;
  std::optional<OutboundConnection::Result> sent_;  // Also the result of connecting.
  std::optional<OutboundConnection::Result> received_;
  std::string output_;
  std::array<char, 64 * 1024> input_;
  asio::const_buffer unread_;  // The part of input_ that Beast has yet to take.

  asio::io_context context_{1};
  asio::executor_work_guard<executor_type> work_{context_.get_executor()};
  std::shared_ptr<OutboundConnection> connection_ = std::make_shared<OutboundConnection>(context_);
};

struct BlockingWebSocket::State {
  State(const Origin& origin, Duration timeout) : stream{origin, timeout} {}

  BlockingStream stream;
  beast::websocket::stream<BlockingStream&, /*deflateSupported=*/false> socket{stream};
};

namespace {

constexpr std::size_t kMaxMessageBytes = std::size_t{256} << 20;

void throw_if_disconnected(error_code error) {
  if (error == asio::error::eof || error == beast::http::error::end_of_stream ||
      error == beast::http::error::partial_message) {
    throw RetryableError{"the connection was closed"};
  }
}

/// Throws as soon as `response` shows a status other than 101. Beast would first read the whole
/// body, which may be huge or never end.
void throw_if_refused(const Target& target, std::string_view response) {
  constexpr std::size_t kStatusAt = std::string_view{"HTTP/1.1 "}.size();
  if (!response.starts_with("HTTP/1.") || response.size() < kStatusAt + 3) return;
  const std::optional<int> status = parse_integer<int>(response.substr(kStatusAt, 3));
  if (!status || *status == 101) return;
  if (*status >= 500 || *status == 429) throw RetryableError{"status " + std::to_string(*status)};
  throw CliError{target.describe_status(*status, "websocket.disabled")};
}

}  // namespace

BlockingWebSocket::BlockingWebSocket(const Target& target, const std::string& subprotocol) try {
  using beast::http::field;
  const auto prepared = prepare_request(target.request);
  if (!prepared) throw CliError{target.describe_failure(prepared.error().message)};
  const boost::urls::url url = *parse_url(target.request.url);

  state_ = std::make_unique<State>(prepared->origin, target.request.timeout);
  auto& socket = state_->socket;
  socket.binary(true);
  socket.auto_fragment(false);
  socket.read_message_max(kMaxMessageBytes);
  socket.set_option(beast::websocket::stream_base::decorator(
      [url, subprotocol](beast::websocket::request_type& request) {
        request.set(field::sec_websocket_protocol, subprotocol);
        if (!url.has_userinfo()) return;
        request.set(field::authorization,
                    "Basic " + base64_encode(url.user() + ':' + url.password()));
      }));

  std::string input;
  state_->stream.on_input = [&](std::string_view bytes) {
    throw_if_refused(target, input += bytes);
  };
  beast::websocket::response_type response;
  error_code error;
  socket.handshake(response, std::string{url.encoded_host_and_port()},
                   std::string{url.encoded_target()}, error);
  state_->stream.on_input = nullptr;
  throw_if_disconnected(error);
  if (error && error != beast::websocket::condition::handshake_failed) {
    throw CliError{target.redacted_url() + " does not answer in HTTP"};
  }
  if (error || response[field::sec_websocket_protocol] != subprotocol) {
    throw CliError{target.redacted_url() + " did not agree to a WebSocket with " + subprotocol};
  }
  // This runs inside a read, which is safe because a synchronous ping only writes one frame.
  state_->stream.ping = [&socket] {
    error_code ignored;
    socket.ping({}, ignored);
  };
} catch (const RetryableError& error) {
  throw RetryableError{target.describe_failure(error.what())};
}

BlockingWebSocket::~BlockingWebSocket() = default;

void BlockingWebSocket::send(std::string_view message) {
  error_code ignored;
  state_->socket.write(asio::buffer(message), ignored);
}

std::variant<std::string, BlockingWebSocket::Close> BlockingWebSocket::receive(TimePoint deadline) {
  state_->stream.deadline = deadline;
  std::string message;
  auto buffer = asio::dynamic_buffer(message);
  error_code error;
  state_->socket.read(buffer, error);
  if (!error) return message;
  throw_if_disconnected(error);
  if (error != beast::websocket::error::closed) {
    throw CliError{"the server's WebSocket frame is not acceptable: " + error.message()};
  }
  const beast::websocket::close_reason& close = state_->socket.reason();
  return Close{close.code, {close.reason.data(), close.reason.size()}};
}

void BlockingWebSocket::close() {
  state_->stream.closing = true;
  error_code ignored;
  state_->socket.close(beast::websocket::close_code::normal, ignored);
}

}  // namespace gyre::cli
