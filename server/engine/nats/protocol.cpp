// Gyre speaks the NATS protocol itself, because nats.c 3.4.1 (Debian 12's) cannot give every wait a
// deadline: its connect outlasts the timeout when a server falls silent in the TLS handshake. It
// also sends no TLS server name, and its publish and flush block the calling thread.
#include "server/engine/nats/protocol.hpp"

#include <algorithm>

#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "server/engine/nats/servers.hpp"
#include "util/strings.hpp"

namespace gyre::nats {
namespace {

using Kind = Frame::Kind;

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::string_view kBlanks = " \t";

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(kBlanks));
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks, word.size()), line.size()));
  return word;
}

// `line` is: subject sid [reply-to] size
Frame take_message(std::string_view line, std::string_view& rest) {
  Frame frame{.kind = Kind::message, .subject = take_word(line)};
  const auto sid = parse_integer<Sid>(take_word(line));
  std::string_view last = take_word(line);
  if (!line.empty()) last = take_word(line);

  const std::size_t size = parse_integer<std::size_t>(last).value_or(SIZE_MAX);
  if (!sid || size > Frame::kMaxPayload) return {Kind::malformed};
  if (rest.size() < size + kLineEnd.size()) return {Kind::incomplete};
  if (!rest.substr(size).starts_with(kLineEnd)) return {Kind::malformed};
  frame.sid = *sid;
  frame.body = rest.substr(0, size);
  rest.remove_prefix(size + kLineEnd.size());
  return frame;
}

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() > 1 && text.front() == '\'' && text.back() == '\'';
  return quoted ? text.substr(1, text.size() - 2) : text;
}

Frame take_after_line(std::string_view line, std::string_view& rest) {
  const std::string_view verb = take_word(line);
  if (verb == "MSG") return take_message(line, rest);
  if (verb == "PONG") return {Kind::pong};
  if (verb == "PING") return {Kind::ping};
  if (verb == "INFO") return {Kind::info, line};
  if (verb == "-ERR") return {Kind::error, unquoted(line)};
  return {verb == "+OK" ? Kind::ok : Kind::malformed};
}

}  // namespace

Frame take_frame(std::string_view& input) {
  const std::size_t end = input.substr(0, Frame::kMaxLine).find(kLineEnd);
  if (end == input.npos)
    return {input.size() < Frame::kMaxLine ? Kind::incomplete : Kind::malformed};

  std::string_view rest = input.substr(end + kLineEnd.size());
  const Frame frame = take_after_line(input.substr(0, end), rest);
  if (frame.kind != Kind::incomplete && frame.kind != Kind::malformed) input = rest;
  return frame;
}

bool read_info(std::string_view json, ServerInfo& info) {
  proto::JsonReader reader{json};
  reader.enter_object();
  while (reader.next_key()) {
    if (reader.key_is("max_payload")) {
      std::int64_t limit = 0;
      if (reader.read(limit) && limit > 0)
        info.max_payload = std::min(static_cast<std::size_t>(limit), Frame::kMaxPayload);
    } else if (reader.key_is("tls_required")) {
      reader.read(info.tls_required);
    } else if (reader.key_is("tls_available")) {
      reader.read(info.tls_available);
    } else if (reader.key_is("server_id")) {
      reader.read(info.id);
    } else if (reader.key_is("ldm")) {
      reader.read(info.lame_duck);
    } else {
      reader.skip();
    }
  }
  return reader.finish();
}

bool refuses_one_command(std::string_view error) {
  // An error that ends with a sid is unsolicited: a server reload has revoked that subscription.
  if (error.starts_with("Permissions Violation")) return !error.ends_with("\")");
  return error == "Invalid Subject" || error == "maximum subscriptions exceeded";
}

void append_connect(const Server& server, std::string_view client_name, std::string& out) {
  proto::JsonWriter json{out.append("CONNECT ")};
  json.begin_object().key("name").string(client_name).key("lang").string("c++");
  json.key("verbose").boolean(false).key("pedantic").boolean(false).key("echo").boolean(true);
  // Only with this does the server send later INFOs, one of which has the account's max_payload.
  json.key("protocol").number(1);
  if (!server.user.empty()) json.key("user").string(server.user);
  if (!server.password.empty()) json.key("pass").string(server.password);
  if (!server.token.empty()) json.key("auth_token").string(server.token);
  json.end_object();
  out += kLineEnd;
}

void append_publish(std::string_view subject, std::string_view payload, std::string& out) {
  out.append("PUB ").append(subject).append(" ").append(std::to_string(payload.size()));
  out.append(kLineEnd).append(payload).append(kLineEnd);
}

void append_subscribe(std::string_view subject, Sid sid, std::string& out) {
  out.append("SUB ").append(subject).append(" ").append(std::to_string(sid)).append(kLineEnd);
}

void append_unsubscribe(Sid sid, std::string& out) {
  out.append("UNSUB ").append(std::to_string(sid)).append(kLineEnd);
}

}  // namespace gyre::nats
