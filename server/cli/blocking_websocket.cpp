#include "server/cli/blocking_websocket.hpp"

#include <functional>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "config/schema/text.hpp"
#include "server/cli/blocking_connection.hpp"
#include "util/base64.hpp"
#include "util/strings.hpp"
#include "util/url.hpp"

namespace gyre::cli {

namespace asio = boost::asio;
namespace beast = boost::beast;
using beast::error_code;

/// A BlockingConnection as a synchronous stream for Beast. Throws RetryableError.
class BlockingStream {
 public:
  using executor_type = asio::io_context::executor_type;

  BlockingStream(const Origin& origin, Duration timeout)
      : timeout_{timeout}, connection_{origin, timeout} {}

  executor_type get_executor() { return context_.get_executor(); }

  std::size_t write_some(const auto& buffers, error_code& error) {
    error = {};
    connection_.write(beast::buffers_to_string(buffers));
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
  std::string timeout_text() const { return config::format_duration(timeout_); }

  void read_more() {
    if (TimePoint::clock::now() > deadline) {
      throw RetryableError{"the server did not answer in time"};
    }
    std::optional<std::string_view> input = connection_.read();
    if (!input) {
      if (!ping) throw RetryableError{"no answer in " + timeout_text()};
      ping();
      input = connection_.read();
      if (!input) throw RetryableError{"the server did not answer a ping in " + timeout_text()};
    }
    if (on_input) on_input(*input);
    unread_ = asio::buffer(*input);
  }

  const Duration timeout_;
  BlockingConnection connection_;
  asio::const_buffer unread_;    // The part of the last read that Beast has yet to take.
  asio::io_context context_{1};  // Beast requires an executor, but nothing runs on it.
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
