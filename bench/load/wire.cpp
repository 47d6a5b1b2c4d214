#include "bench/load/wire.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>

namespace gyre::load {
namespace {

constexpr std::string_view line_end = "\r\n";
constexpr std::size_t mask_size = 4;

void append_frame_header(std::string& out, Opcode opcode, std::size_t size, bool masked) {
  const std::size_t extra = size < 126 ? 0 : size <= 0xffff ? 2 : 8;
  const std::size_t code = extra == 0 ? size : extra == 2 ? 126 : 127;
  out += static_cast<char>(0x80 | static_cast<int>(opcode));
  out += static_cast<char>(code | (masked ? 0x80 : 0));
  for (std::size_t byte = extra; byte-- > 0;) out += static_cast<char>(size >> (8 * byte));
}

/// The size of the chunked body that `input` starts with, if it is whole. Gathers it in `text`.
std::optional<std::size_t> walk_chunks(std::string_view input, std::string* text) {
  std::string_view rest = input;
  while (const std::optional<std::string_view> chunk = take_chunk(rest)) {
    if (chunk->empty()) return input.size() - rest.size();
    if (text) text->append(*chunk);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Frame> take_frame(std::string_view& input) {
  if (input.size() < 2) return std::nullopt;
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(input[at]); };
  std::size_t size = byte(1) & 0x7f;
  const std::size_t mask_at = size < 126 ? 2 : size == 126 ? 4 : 10;
  const std::size_t payload_at = mask_at + (byte(1) & 0x80 ? mask_size : 0);
  if (input.size() < payload_at) return std::nullopt;
  if (size >= 126) size = 0;
  for (std::size_t at = 2; at < mask_at; ++at) size = size << 8 | byte(at);
  if (input.size() - payload_at < size) return std::nullopt;

  const Frame frame{.opcode = static_cast<Opcode>(byte(0) & 0x0f),
                    .last = (byte(0) & 0x80) != 0,
                    .compressed = (byte(0) & 0x40) != 0,
                    .mask = input.substr(mask_at, payload_at - mask_at),
                    .payload = input.substr(payload_at, size)};
  input.remove_prefix(payload_at + size);
  return frame;
}

void append_server_frame(std::string& out, Opcode opcode, std::string_view payload) {
  append_frame_header(out, opcode, payload.size(), false);
  out += payload;
}

void append_client_frame(std::string& out, Opcode opcode, std::string_view payload) {
  // Not zero, so that a server has the work that a browser would give it.
  constexpr std::string_view mask = "\x5a\xc3\x17\x9e";
  append_frame_header(out, opcode, payload.size(), true);
  out += mask;
  append_masked(out, payload, mask);
}

void append_masked(std::string& out, std::string_view bytes, std::string_view mask) {
  out += bytes;
  if (mask.empty()) return;
  char* const text = out.data() + out.size() - bytes.size();
  std::uint32_t key = 0;
  std::memcpy(&key, mask.data(), mask_size);
  std::size_t at = 0;
  for (std::uint32_t word = 0; at + mask_size <= bytes.size(); at += mask_size) {
    std::memcpy(&word, text + at, mask_size);
    word ^= key;
    std::memcpy(text + at, &word, mask_size);
  }
  for (; at < bytes.size(); ++at) text[at] = static_cast<char>(text[at] ^ mask[at % mask_size]);
}

int HttpMessage::status() const {
  constexpr std::size_t at = std::string_view{"HTTP/1.1 "}.size();
  if (!head.starts_with("HTTP/") || head.size() < at) return 0;
  return static_cast<int>(leading_number(head.substr(at, 3)));
}

std::string_view HttpMessage::header(std::string_view name) const {
  for (std::size_t at = head.find('\n'); at != std::string_view::npos; at = head.find('\n', at)) {
    std::string_view rest = head.substr(++at);
    if (rest.size() <= name.size() || rest[name.size()] != ':') continue;
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    if (!std::ranges::equal(rest.substr(0, name.size()), name, {}, lower, lower)) continue;
    rest.remove_prefix(name.size() + 1);
    while (rest.starts_with(' ')) rest.remove_prefix(1);
    return rest.substr(0, rest.find('\r'));
  }
  return {};
}

std::optional<HttpMessage> take_http_head(std::string_view& input) {
  constexpr std::string_view head_end = "\r\n\r\n";
  const std::size_t size = input.find(head_end);
  if (size == std::string_view::npos) return std::nullopt;
  const HttpMessage message{.head = input.substr(0, size)};
  input.remove_prefix(size + head_end.size());
  return message;
}

std::optional<std::string_view> take_chunk(std::string_view& input) {
  const std::size_t line = input.find(line_end);
  if (line == std::string_view::npos) return std::nullopt;
  const std::size_t size = leading_number(input, 16);
  const std::string_view rest = input.substr(line + line_end.size());
  if (size > rest.size() || size + line_end.size() > rest.size()) return std::nullopt;
  input = rest.substr(size + line_end.size());
  return rest.substr(0, size);
}

std::optional<HttpMessage> take_http(std::string_view& input) {
  std::string_view rest = input;
  std::optional<HttpMessage> message = take_http_head(rest);
  if (!message) return std::nullopt;

  std::optional<std::size_t> size = leading_number(message->header("content-length"));
  if (size == 0 && message->is_chunked()) size = walk_chunks(rest, nullptr);
  if (!size || *size > rest.size()) return std::nullopt;
  message->body = rest.substr(0, *size);
  input = rest.substr(*size);
  return message;
}

std::string body_text(const HttpMessage& message) {
  if (!message.is_chunked()) return std::string{message.body};
  std::string text;
  walk_chunks(message.body, &text);
  return text;
}

std::optional<std::string_view> take_delimited(std::string_view& input) {
  std::uint64_t size = 0;
  for (std::size_t at = 0; at < input.size() && at < 9; ++at) {
    size |= static_cast<std::uint64_t>(input[at] & 0x7f) << (7 * at);
    if (input[at] & 0x80) continue;
    if (size > input.size() - at - 1) break;
    const std::string_view bytes = input.substr(at + 1, size);
    input.remove_prefix(at + 1 + size);
    return bytes;
  }
  return std::nullopt;
}

void append_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

std::size_t leading_number(std::string_view text, int base) {
  std::size_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

}  // namespace gyre::load
