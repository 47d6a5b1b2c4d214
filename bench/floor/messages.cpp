#include "bench/floor/messages.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include <openssl/evp.h>

namespace gyre::floor {
namespace {

/// Fetched at start-up, or the first connection would be charged for setting OpenSSL up.
const EVP_MD* const sha1 = EVP_MD_fetch(nullptr, "SHA1", nullptr);

constexpr std::string_view channel_key = R"("channel":")";

/// What follows the first `mark`; nothing if there is none.
std::string_view after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? std::string_view{} : text.substr(at + mark.size());
}

std::string_view before(std::string_view text, char mark) {
  return text.substr(0, text.find(mark));
}

// Protobuf's tags for the fields in use, each of one byte.
constexpr char id_tag = 1 << 3;
constexpr char delimited_tag(int field) { return static_cast<char>(field << 3 | 2); }

std::size_t field_size(std::size_t content) {
  return 1 + (static_cast<std::size_t>(std::bit_width(content | 1)) + 6) / 7 + content;
}

void begin_field(std::string& out, int field, std::size_t size) {
  out += delimited_tag(field);
  load::append_varint(out, size);
}

/// Takes the field off the front of `message`, if it is there.
std::string_view take_field(std::string_view& message, int field) {
  if (!message.starts_with(delimited_tag(field))) return {};
  message.remove_prefix(1);
  return load::take_delimited(message).value_or("");
}

Command take_protobuf_command(std::string_view& input) {
  const std::optional<std::string_view> whole = load::take_delimited(input);
  if (!whole) input = {};
  std::string_view message = whole.value_or("");
  if (!message.starts_with(id_tag)) return {};

  Command command;
  std::size_t at = 1;
  for (bool more = true; more && at < std::min<std::size_t>(message.size(), 6); ++at) {
    command.id |= static_cast<std::size_t>(message[at] & 0x7f) << (7 * (at - 1));
    more = (message[at] & 0x80) != 0;
  }
  message.remove_prefix(at);
  std::string_view request = take_field(message, 5);      // Command.subscribe.
  if (request.empty()) request = take_field(message, 7);  // Command.publish.
  command.channel = take_field(request, 1);
  command.data = take_field(request, 2);
  return command;
}

}  // namespace

Encoding append_upgrade(std::string& out, const load::HttpMessage& request) {
  std::string key{request.header("sec-websocket-key")};
  key += "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, 20> digest{};
  std::array<unsigned char, 29> accept{};
  EVP_Digest(key.data(), key.size(), digest.data(), nullptr, sha1, nullptr);
  EVP_EncodeBlock(accept.data(), digest.data(), digest.size());

  out += "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n";
  out.append("Sec-WebSocket-Accept: ").append(reinterpret_cast<const char*>(accept.data()));
  const bool protobuf = request.header("sec-websocket-protocol") == "centrifuge-protobuf";
  if (protobuf) out += "\r\nSec-WebSocket-Protocol: centrifuge-protobuf";
  out += "\r\n\r\n";
  return protobuf ? Encoding::protobuf : Encoding::json;
}

Command take_command(Encoding encoding, std::string_view& input) {
  if (encoding == Encoding::protobuf) return take_protobuf_command(input);
  const std::string_view line = before(input, '\n');
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  const std::string_view named = after(line, channel_key);
  const std::string_view data = after(named, R"("data":)");
  return {load::leading_number(after(line, R"("id":)")), before(named, '"'),
          data.substr(0, data.rfind("}}"))};
}

void append_reply(std::string& out, Encoding encoding, const Command& command) {
  const bool connect = command.channel.empty();
  const bool publish = !command.data.empty();
  if (encoding == Encoding::json) {
    out.append(out.empty() ? "" : "\n").append(R"({"id":)").append(std::to_string(command.id));
    out += connect ? R"(,"connect":{}})" : publish ? R"(,"publish":{}})" : R"(,"subscribe":{}})";
    return;
  }
  std::string reply{id_tag};
  load::append_varint(reply, command.id);
  begin_field(reply, connect ? 5 : publish ? 8 : 6, 0);
  load::append_varint(out, reply.size());
  out += reply;
}

std::optional<Publication> take_publication(std::string_view& body, bool batch) {
  const std::string_view named = after(body, channel_key);
  const std::string_view rest = after(named, R"("data":)");
  std::size_t end = batch ? rest.find(R"(}},{"publish")") : std::string_view::npos;
  if (end == std::string_view::npos) end = rest.rfind(batch ? "}}]" : "}");
  if (end == std::string_view::npos) return std::nullopt;
  body = rest.substr(end);
  return Publication{before(named, '"'), rest.substr(0, end)};
}

void append_push(std::string& out, Encoding encoding, const Publication& publication) {
  const auto& [channel, data] = publication;
  if (encoding == Encoding::json) {
    out.append(out.empty() ? "" : "\n").append(R"({"push":{"channel":")").append(channel);
    out.append(R"(","pub":{"data":)").append(data).append("}}}");
    return;
  }
  const std::size_t pub_size = field_size(data.size());
  const std::size_t push_size = field_size(channel.size()) + field_size(pub_size);
  load::append_varint(out, field_size(push_size));
  begin_field(out, 4, push_size);
  begin_field(out, 2, channel.size());
  out += channel;
  begin_field(out, 4, pub_size);
  begin_field(out, 4, data.size());
  out += data;
}

void append_api_response(std::string& out, bool batch, std::size_t publications) {
  if (!batch) {
    out += "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n{\"result\":{}}";
    return;
  }
  std::string body = R"({"replies":[)";
  for (std::size_t i = 0; i < publications; ++i)
    body.append(i ? "," : "").append(R"({"publish":{}})");
  body += "]}";
  out.append("HTTP/1.1 200 OK\r\nContent-Length: ").append(std::to_string(body.size()));
  out.append("\r\n\r\n").append(body);
}

}  // namespace gyre::floor
