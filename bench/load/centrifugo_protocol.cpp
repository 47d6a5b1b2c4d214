// Gyre's and Centrifugo's protocol. Publications are recognised by their payloads; only the other,
// rare messages are decoded.

#include <algorithm>
#include <cctype>
#include <utility>
#include <variant>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include "bench/load/protocol.hpp"
#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "server/auth/jwt.hpp"

namespace gyre::load {
namespace {

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool unreserved =
        std::isalnum(byte) != 0 || letter == '-' || letter == '.' || letter == '_';
    encoded += unreserved ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

class CentrifugoProtocol final : public Protocol {
 public:
  CentrifugoProtocol(const Target& target, const Load& load)
      : target_{target},
        batch_{load.batch},
        json_{target.dialect == "json"},
        subscribe_suffix_{load.patterns ? ":*" : ""},
        publish_suffix_{load.patterns ? ":a" : ""},
        api_path_{target.api.path + (batch_ > 0 ? "/batch" : "/publish")},
        headers_{post_headers(target.api)} {
    if (!target.api_key.empty()) headers_ += "X-API-Key: " + target.api_key + "\r\n";
  }

  /// The subscribes follow the connect without waiting for its reply.
  ClientHandshake handshake_for(std::string_view user,
                                std::span<const std::string> channels) const override {
    if (is_one_way(target_.transport)) {
      return {.transport = target_.transport,
              .path = target_.clients.path + '?' + one_way_query(user, channels),
              .confirmations = 1};
    }
    ClientHandshake handshake{.transport = target_.transport,
                              .path = target_.clients.path,
                              .subprotocol = json_ ? "" : "centrifuge-protobuf",
                              .confirmations = 1 + channels.size()};
    const bool framed = target_.transport != Transport::sse;
    std::string commands;
    std::uint32_t id = connect_id;
    const auto add = [&](auto request) {
      if (framed && commands.size() > frame_bytes) {
        append_client_frame(handshake.commands, opcode(), std::exchange(commands, {}));
      }
      if (json_ && !commands.empty()) commands += '\n';
      // Encoding fails only for an invalid payload, and these commands have none.
      static_cast<void>(
          proto::encode(format(), proto::Command{id++, std::move(request)}, commands));
    };
    add(proto::ConnectRequest{.token = token_for(user)});
    for (const std::string& channel : channels) {
      add(proto::SubscribeRequest{.channel = channel + subscribe_suffix_});
    }
    if (framed) {
      append_client_frame(handshake.commands, opcode(), commands);
    } else {
      handshake.commands = std::move(commands);
    }
    return handshake;
  }

  void read(std::string_view& input, ProtocolListener& listener) const override {
    while (!input.empty()) {
      const std::string_view message = take_message(input);
      if (message.empty() || listener.deliver(message)) continue;
      is_one_way(target_.transport) ? read_push(message, listener) : read_reply(message, listener);
    }
  }

  std::size_t batch_limit() const override { return std::max<std::size_t>(batch_, 1); }

  void publish(std::span<const OutgoingMessage> messages, const Payloads& payloads,
               std::string& out) const override {
    body_ = batch_ > 0 ? R"({"commands":[)" : "";
    for (const OutgoingMessage& message : messages) {
      if (batch_ > 0) body_ += R"({"publish":)";
      body_.append(R"({"channel":")").append(message.channel).append(publish_suffix_);
      body_ += R"(","data":)";
      payloads.append(body_, message.number);
      body_ += '}';
      if (batch_ > 0) body_ += &message == &messages.back() ? "}]}" : "},";
    }
    append_post(out, api_path_, headers_, body_.size());
    out += body_;
  }

  void publish_as_client(const OutgoingMessage& message, const Payloads& payloads,
                         std::string& out) const override {
    proto::PublishRequest request{.channel = std::string{message.channel} + publish_suffix_};
    payloads.append(request.data, message.number);
    const auto id = static_cast<std::uint32_t>(first_publish_id + message.number % publish_ids);
    body_.clear();
    // Encoding fails only for an invalid payload.
    static_cast<void>(proto::encode(format(), proto::Command{id, std::move(request)}, body_));
    append_client_frame(out, opcode(), body_);
  }

  RejectedMessages check(const HttpMessage& response, std::size_t count) const override {
    RejectedMessages rejected = Protocol::check(response, count);
    if (!rejected.positions.empty()) return rejected;
    const std::string body = body_text(response);
    if (body.find(R"("error")") == std::string::npos) return rejected;
    if (batch_ == 0) return {{0}, quote(body)};

    proto::JsonReader json{body};
    json.enter_object();
    json.next_key();
    json.enter_array();
    for (std::size_t position = 0; position < count && json.next_element(); ++position) {
      std::string_view reply;
      json.read_raw(reply);
      if (reply.find(R"("error")") == std::string_view::npos) continue;
      rejected.positions.push_back(position);
      rejected.reason = quote(reply);
    }
    return rejected;
  }

 private:
  static constexpr std::uint32_t connect_id = 1;
  static constexpr std::uint32_t first_publish_id = 100'000;  // Above that of any subscribe.
  static constexpr std::uint32_t publish_ids = 900'000;
  static constexpr std::size_t frame_bytes = 16'384;  // Well below a server's usual limit.

  proto::Format format() const { return json_ ? proto::Format::json : proto::Format::protobuf; }
  Opcode opcode() const { return json_ ? Opcode::text : Opcode::binary; }

  std::string token_for(std::string_view user) const {
    if (target_.token_secret.empty()) return {};
    std::string claims = R"({"sub":"{user}")";
    claims +=
        target_.claims.empty() ? "}" : ',' + target_.claims.substr(target_.claims.find('{') + 1);
    boost::replace_all(claims, "{user}", user);
    return sign_token(claims, target_.token_secret);
  }

  std::string one_way_query(std::string_view user, std::span<const std::string> channels) const {
    const std::string token = token_for(user);
    std::string list;
    if (target_.transport == Transport::plain_sse) {
      for (const std::string& channel : channels) {
        list += "channel=" + percent_encoded(channel + subscribe_suffix_) + '&';
      }
      return list + "token=" + token;
    }
    for (const std::string& channel : channels) {
      list += fmt::format(R"({}"{}{}":{{}})", list.empty() ? "" : ",", channel, subscribe_suffix_);
    }
    return "cf_connect=" +
           percent_encoded(fmt::format(R"({{"token":"{}","subs":{{{}}}}})", token, list));
  }

  /// Takes a line of JSON, or a Protobuf message with its length prefix.
  std::string_view take_message(std::string_view& input) const {
    const std::string_view before = input;
    if (json_) {
      const std::string_view line = input.substr(0, input.find('\n'));
      input.remove_prefix(std::min(line.size() + 1, input.size()));
      return line;
    }
    if (!take_delimited(input)) input = {};
    return before.substr(0, before.size() - input.size());
  }

  void read_reply(std::string_view message, ProtocolListener& listener) const {
    proto::ReplyReader reader{format(), message};
    proto::Reply reply;
    if (reader.next(reply) != proto::ReadStatus::message) {
      listener.fail("the server sent a malformed message: " + quote(message));
    } else if (const auto* error = std::get_if<proto::Error>(&reply.body)) {
      listener.fail(explain(reply.id, *error));
    } else if (reply.id != 0) {
      listener.confirm();
    } else if (const auto* push = std::get_if<proto::Push>(&reply.body)) {
      if (const auto* end = std::get_if<proto::Unsubscribe>(&push->body)) {
        listener.fail("unsubscribed from " + quote(push->channel + ": " + end->reason));
      }
    } else {
      listener.send_pong(opcode(), json_ ? std::string_view{"{}"} : std::string_view{"\0", 1});
    }
  }

  /// Reads an event of a one-way stream. Only a gap, an unsubscribe and a disconnect have a reason.
  static void read_push(std::string_view message, ProtocolListener& listener) {
    if (message.starts_with(R"({"connect":)")) {
      listener.confirm();
    } else if (message.find(R"("reason":)") != std::string_view::npos) {
      listener.fail("the stream was interrupted by " + quote(message));
    }
  }

  static std::string explain(std::uint32_t id, const proto::Error& error) {
    const bool publish = id >= first_publish_id;
    std::string text = id == connect_id ? "the connect" : publish ? "a publish" : "a subscribe";
    text += " was refused: " + quote(error.message) + " (" + std::to_string(error.code) + ")";
    if (publish && error.code == 103) text += "; the namespace needs allow_publish_for_subscriber";
    if (id == connect_id || publish) return text;
    if (error.code == 102) text += "; --channel-prefix must name a namespace that the server has";
    if (error.code == 103) text += "; the channels' namespace needs allow_subscribe_for_client";
    if (error.code == 106) text += "; --subscriptions may be above client.channel_limit";
    return text;
  }

  Target target_;
  std::size_t batch_;
  bool json_;
  std::string subscribe_suffix_;
  std::string publish_suffix_;
  std::string api_path_;
  std::string headers_;
  mutable std::string body_;  // Kept for its capacity.
};

}  // namespace

std::unique_ptr<Protocol> make_centrifugo_protocol(const Target& target, const Load& load) {
  return std::make_unique<CentrifugoProtocol>(target, load);
}

}  // namespace gyre::load
