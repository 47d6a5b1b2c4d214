#include <algorithm>
#include <iostream>
#include <thread>

#include "config/schema/text.hpp"
#include "proto/codec.hpp"
#include "proto/codes.hpp"
#include "proto/json_writer.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/cli/blocking_websocket.hpp"
#include "server/cli/client_commands.hpp"
#include "server/cli/credentials.hpp"
#include "server/cli/gap_detector.hpp"
#include "util/base64.hpp"
#include "util/strings.hpp"
#include "util/version.hpp"

namespace gyre::cli {
namespace {

// Protobuf carries any payload, whereas a JSON client is disconnected by one that is not JSON.
constexpr proto::Format kWireFormat = proto::Format::protobuf;
constexpr std::uint32_t kConnectId = 1;
constexpr std::uint32_t kSubscribeId = 2;
constexpr Duration kFirstRetryDelay = std::chrono::milliseconds{100};
constexpr Duration kMaxRetryDelay = std::chrono::seconds{2};

void write_payload(proto::JsonWriter& json, const std::string& name, std::string_view bytes) {
  if (!json.raw_member(name, bytes)) {
    json.key("b64" + name).string(base64_encode(bytes));
  }
}

std::string line_for(const std::string& channel, const proto::Publication& publication) {
  std::string line;
  proto::JsonWriter json{line};
  json.begin_object();
  json.key("channel").string(publication.channel.empty() ? channel : publication.channel);
  write_payload(json, "data", *publication.data);
  if (publication.offset != 0) json.key("offset").number(publication.offset);
  if (!publication.tags->empty()) {
    json.key("tags").begin_object();
    for (const auto& [name, value] : *publication.tags) json.key(name).string(value);
    json.end_object();
  }
  if (const auto& info = publication.info) {
    json.key("info").begin_object();
    json.key("user").string(info->user).key("client").string(info->client);
    if (!info->conn_info.empty()) write_payload(json, "conn_info", info->conn_info);
    if (!info->chan_info.empty()) write_payload(json, "chan_info", info->chan_info);
    json.end_object();
  }
  json.end_object();
  return line;
}

std::string data_line_for(const proto::Publication& publication) {
  std::string line;
  proto::JsonWriter json{line};
  if (!json.raw(*publication.data)) {
    json.begin_object().key("b64data").string(base64_encode(*publication.data)).end_object();
  }
  return line;
}

std::string describe_code(std::uint32_t code, const std::string& text) {
  return std::to_string(code) + ' ' + quote(text);
}

/// Prints one channel's publications, and reconnects as often as necessary.
class ChannelReader {
 public:
  /// Borrows its arguments.
  ChannelReader(const config::Config& config, const ServerArguments& server,
                const SubscribeArguments& arguments)
      : config_{config},
        arguments_{arguments},
        target_{
            find_target(config, server, ListenerKind::external, config.websocket.handler_prefix)} {}

  void run() {
    subscribe();
    if (!arguments_.quiet) std::cerr << "note: subscribed to " << quote(arguments_.channel) << '\n';
    while (std::cout.flush() && !has_enough()) {
      try {
        receive();
      } catch (const RetryableError& error) {
        std::cout.flush();
        if (!has_enough()) resubscribe(error.what());
      }
    }
    if (socket_) socket_->close();
  }

 private:
  bool has_enough() const { return arguments_.count != 0 && printed_ == arguments_.count; }

  void subscribe() {
    subscribed_ = false;
    replies_.reset();
    credentials_ = credentials_for(config_, arguments_);
    socket_.emplace(target_, "centrifuge-protobuf");
    proto::ConnectRequest request{.token = credentials_.connection_token,
                                  .name = "gyre-cli",
                                  .version = std::string{version()}};
    if (subscribed_by_server_) gaps_.resume(request.subs[arguments_.channel]);
    send({.id = kConnectId, .request = std::move(request)});

    // Pings alone must not keep the wait going.
    const TimePoint deadline = SystemClock{}.now() + 2 * target_.request.timeout;
    while (!subscribed_) receive(deadline);
  }

  void resubscribe(const std::string& cause) {
    socket_.reset();
    const GapDetector::Gap gap = gaps_.on_interrupted();
    if (gap) report_gap(cause + ", and " + *gap);
    if (!gap && !arguments_.quiet) std::cerr << "note: " << cause << "; reconnecting\n";

    const TimePoint deadline = SystemClock{}.now() + arguments_.retry;
    for (Duration delay = kFirstRetryDelay;; delay = std::min(2 * delay, kMaxRetryDelay)) {
      std::this_thread::sleep_for(delay);
      try {
        subscribe();
        break;
      } catch (const RetryableError& error) {
        if (SystemClock{}.now() < deadline) continue;
        throw CliError{"could not reconnect in " + config::format_duration(arguments_.retry) +
                       ": " + error.what()};
      }
    }
    if (!arguments_.quiet) std::cerr << "note: subscribed again\n";
  }

  void report_gap(const std::string& reason) const {
    const std::string message = "publications may have been missed: " + reason;
    if (!arguments_.allow_gaps) throw CliError{message + "; --allow-gaps goes on", ExitStatus::gap};
    std::cerr << "warning: " << message << '\n';
  }

  void send(const proto::Command& command) {
    std::string bytes;
    if (proto::encode(kWireFormat, command, bytes)) socket_->send(bytes);
  }

  /// Handles replies until the subscription is made or the message is used up.
  void receive(TimePoint deadline = TimePoint::max()) {
    if (!replies_) {
      auto received = socket_->receive(deadline);
      if (const auto* close = std::get_if<BlockingWebSocket::Close>(&received)) {
        on_close(close->status, close->reason);
      }
      message_ = std::get<std::string>(std::move(received));
      replies_.emplace(kWireFormat, message_);
    }
    const bool was_subscribed = subscribed_;
    for (proto::Reply reply; subscribed_ == was_subscribed && !has_enough();) {
      const proto::ReadStatus status = replies_->next(reply);
      if (status == proto::ReadStatus::end) return replies_.reset();
      if (status == proto::ReadStatus::malformed) {
        throw CliError{"the server's message is malformed: " +
                       std::string{replies_->error().cause}};
      }
      on_reply(reply);
    }
  }

  void on_reply(const proto::Reply& reply) {
    if (const auto* push = std::get_if<proto::Push>(&reply.body)) return on_push(*push);
    if (const auto* error = std::get_if<proto::Error>(&reply.body)) on_error(reply.id, *error);
    if (const auto* result = std::get_if<proto::ConnectResult>(&reply.body)) {
      return on_connected(*result);
    }
    if (const auto* result = std::get_if<proto::SubscribeResult>(&reply.body)) {
      return on_subscribed(*result);
    }
    if (reply.id == 0 && answers_pings_) send({});
  }

  void on_connected(const proto::ConnectResult& result) {
    answers_pings_ = result.pong;
    const auto granted = result.subs.find(arguments_.channel);
    subscribed_by_server_ = granted != result.subs.end();
    if (subscribed_by_server_) return on_subscribed(granted->second);

    proto::SubscribeRequest request{.channel = arguments_.channel,
                                    .token = credentials_.subscription_token,
                                    .recoverable = credentials_.wants_recovery};
    gaps_.resume(request);
    send({.id = kSubscribeId, .request = std::move(request)});
  }

  void on_subscribed(const proto::SubscribeResult& result) {
    subscribed_ = true;
    if (const auto gap = gaps_.on_subscribed(result)) report_gap(*gap);
    for (const proto::SharedPublication& missed : result.publications) print(*missed);
  }

  void on_push(const proto::Push& push) {
    if (const auto* end = std::get_if<proto::Disconnect>(&push.body)) {
      on_close(end->code, end->reason);
    }
    if (push.channel != arguments_.channel) return;
    if (const auto* publication = std::get_if<proto::SharedPublication>(&push.body)) {
      return print(**publication);
    }
    if (const auto* end = std::get_if<proto::Unsubscribe>(&push.body)) {
      const std::string cause =
          "the server ended the subscription with " + describe_code(end->code, end->reason);
      if (end->code < proto::unsubscribes::insufficient_state.code) throw CliError{cause};
      throw RetryableError{cause};
    }
  }

  void print(const proto::Publication& publication) {
    if (has_enough()) return;
    if (const auto gap = gaps_.on_publication(publication)) report_gap(*gap);
    std::cout << (arguments_.data_only ? data_line_for(publication)
                                       : line_for(arguments_.channel, publication))
              << '\n';
    ++printed_;
  }

  [[noreturn]] void on_error(std::uint32_t id, const proto::Error& error) const {
    std::string cause = "the server refused the ";
    cause += id == kConnectId ? "connection" : "subscription";
    cause += " with " + describe_code(error.code, error.message);
    if (error.temporary) throw RetryableError{cause};
    if (error.code == proto::errors::unknown_channel.code) cause += "; it has no such namespace";
    if (id == kSubscribeId && is_refused_for_its_type(error)) {
      cause +=
          "; the channel is a map or a shared poll, and this command reads only streams; "
          "gyre trace --channel shows a map's changes";
    } else if (error.code == proto::errors::permission_denied.code) {
      cause += credentials_.subscription_token.empty()
                   ? "; give --subscription-token, or the server's secret in place of --token"
                   : "; gyre checksubtoken, or the server's log, says why";
      if (options() == nullptr) cause += "; a map is refused too, as this reads only streams";
    }
    throw CliError{id == kConnectId ? cause + token_advice() : cause};
  }

  /// The channel's options in the local configuration, which may lack the server's namespaces.
  const config::ChannelOptions* options() const { return rules_.find(arguments_.channel); }

  bool is_refused_for_its_type(const proto::Error& error) const {
    return (error.code == proto::errors::permission_denied.code ||
            error.code == proto::errors::bad_request.code) &&
           options() != nullptr && !options()->is_stream();
  }

  [[noreturn]] void on_close(std::uint32_t code, const std::string& reason) {
    const std::string cause =
        "the server closed the connection with " + describe_code(code, reason);
    if (!proto::disconnects::is_terminal({code})) throw RetryableError{cause};
    const bool blames_token = !subscribed_ && (code == proto::disconnects::invalid_token.code ||
                                               code == proto::disconnects::bad_request.code);
    throw CliError{blames_token ? cause + token_advice() : cause};
  }

  std::string token_advice() const {
    if (!arguments_.token.empty()) return "; gyre checktoken says if the token is at fault";
    if (credentials_.connection_token.empty()) {
      return "; no token was sent: give --token, or client.token.hmac_secret_key by --config";
    }
    return "; check that client.token is as the server has it";
  }

  const config::Config& config_;
  const SubscribeArguments& arguments_;
  const Target target_;
  const ChannelRules rules_{config_.channel, config_.client};
  GapDetector gaps_;
  std::uint64_t printed_ = 0;
  bool subscribed_by_server_ = false;  // The last subscription came with the connection.

  // The state of the current connection.
  Credentials credentials_;
  std::optional<BlockingWebSocket> socket_;
  std::string message_;
  std::optional<proto::ReplyReader> replies_;  // What is left of message_.
  bool answers_pings_ = false;
  bool subscribed_ = false;
};

}  // namespace

void subscribe(const config::Config& config, const ServerArguments& server,
               const SubscribeArguments& arguments) {
  ChannelReader{config, server, arguments}.run();
}

}  // namespace gyre::cli
