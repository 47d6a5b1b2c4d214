#include "server/cli/websocket_link.hpp"

#include <charconv>
#include <utility>

#include "config/schema/text.hpp"
#include "server/runtime/random.hpp"
#include "server/transport/handshake.hpp"
#include "util/base64.hpp"

namespace gyre::cli {
namespace {

constexpr std::string_view kHeadEnd = "\r\n\r\n";
constexpr std::size_t kMaxHeadSize = 64 * 1024;

/// 0 if `head` is not that of an HTTP response.
int status_of(std::string_view head) {
  constexpr std::size_t kAt = std::string_view{"HTTP/1.1 "}.size();
  int status = 0;
  if (head.starts_with("HTTP/1.") && head.size() > kAt) {
    std::from_chars(head.data() + kAt, head.data() + head.size(), status);
  }
  return status;
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

}  // namespace

WebSocketLink::WebSocketLink(const Target& target, const std::string& subprotocol)
    : target_{target} {
  try {
    shake_hands(subprotocol);
  } catch (const RetryableError& error) {
    throw RetryableError{target.describe_failure(error.what())};
  }
}

void WebSocketLink::shake_hands(const std::string& subprotocol) {
  const std::string key = base64_encode(random_letters(16));
  HttpClient::Request request = target_.request;
  request.headers = {{"Upgrade", "websocket"},
                     {"Sec-WebSocket-Version", "13"},
                     {"Sec-WebSocket-Key", key},
                     {"Sec-WebSocket-Protocol", subprotocol}};
  auto prepared = prepare_request(request);
  if (!prepared) throw CliError{target_.describe_failure(prepared.error().message)};
  // prepare_request() lets no caller set this one.
  prepared->bytes.insert(prepared->bytes.find(kHeadEnd), "\r\nConnection: Upgrade");

  stream_.emplace(prepared->origin, request.timeout);
  stream_->write(prepared->bytes);
  while (input_.find(kHeadEnd) == std::string::npos && input_.size() <= kMaxHeadSize) {
    if (!fill()) throw RetryableError{"no answer in " + config::format_duration(request.timeout)};
  }
  const std::size_t head_size = input_.find(kHeadEnd);
  const int status = head_size == std::string::npos ? 0 : status_of(input_);
  if (status == 0) throw CliError{target_.redacted_url() + " does not answer in HTTP"};
  if (status >= 500 || status == 429) throw RetryableError{"status " + std::to_string(status)};
  if (status != 101) throw CliError{target_.describe_status(status, "websocket.disabled")};

  const std::string_view head = take(head_size + kHeadEnd.size());
  if (head.find(proof_of_key(key)) == std::string_view::npos ||
      head.find(subprotocol) == std::string_view::npos) {
    throw CliError{target_.redacted_url() + " did not agree to a WebSocket with " + subprotocol};
  }
}

void WebSocketLink::send(std::string_view message) { send_frame(Kind::binary, message); }

void WebSocketLink::close() { send_frame(Kind::close, "\x03\xe8"); }

void WebSocketLink::send_frame(Kind kind, std::string_view payload) {
  const std::size_t size = payload.size();
  const std::size_t extra = size < 126 ? 0 : size <= 0xffff ? 2 : 8;
  std::string frame{static_cast<char>(0x80 | static_cast<int>(kind)),
                    static_cast<char>(0x80 | (extra == 0   ? size
                                              : extra == 2 ? 126
                                                           : 127))};
  for (std::size_t byte = extra; byte-- > 0;) frame += static_cast<char>(size >> (8 * byte));
  const std::string mask = random_letters(4);
  frame += mask;
  for (std::size_t i = 0; i < size; ++i) frame += static_cast<char>(payload[i] ^ mask[i % 4]);
  try {
    stream_->write(frame);
  } catch (const RetryableError&) {
    return;
  }
}

std::optional<std::variant<std::string, WebSocketLink::Close>> WebSocketLink::receive() {
  for (;;) {
    const auto [kind, last, payload] = read_frame();
    switch (kind) {
      case Kind::more:
      case Kind::text:
      case Kind::binary:
        message_ += payload;
        if (last) return std::exchange(message_, {});
        break;
      case Kind::close:
        close();
        if (payload.size() < 2) return Close{};
        return Close{static_cast<std::uint16_t>(big_endian(payload.substr(0, 2))),
                     std::string{payload.substr(2)}};
      case Kind::ping:
        send_frame(Kind::pong, payload);
        break;
      case Kind::pong:
        return std::nullopt;
      default:
        throw CliError{"the server sent a WebSocket frame of an unknown kind"};
    }
  }
}

WebSocketLink::Frame WebSocketLink::read_frame() {
  const std::uint64_t head = big_endian(take(2));
  if ((head & 0x7080) != 0)
    throw CliError{"the server sent a masked or compressed WebSocket frame"};
  std::uint64_t size = head & 0x7f;
  if (size >= 126) size = big_endian(take(size == 126 ? 2 : 8));
  if (size > kMaxMessageSize - message_.size()) {
    throw CliError{"the server sent a message of more than 256 MiB"};
  }
  return {static_cast<Kind>(head >> 8 & 0x0f), (head & 0x8000) != 0, take(size)};
}

std::string_view WebSocketLink::take(std::size_t size) {
  while (input_.size() - taken_ < size) {
    if (fill()) continue;
    send_frame(Kind::ping, "");
    if (fill()) continue;
    throw RetryableError{"the server did not answer a ping in " +
                         config::format_duration(target_.request.timeout)};
  }
  return std::string_view{input_}.substr(std::exchange(taken_, taken_ + size), size);
}

bool WebSocketLink::fill() {
  const std::optional<std::string_view> bytes = stream_->read();
  if (bytes) input_.erase(0, std::exchange(taken_, 0)).append(*bytes);
  return bytes.has_value();
}

}  // namespace gyre::cli
