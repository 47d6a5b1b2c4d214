#include "server/transport/websocket_client.hpp"

#include <utility>

#include "proto/codec.hpp"
#include "server/client/keep_alive.hpp"
#include "server/client/registry.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/random.hpp"

namespace gyre {
namespace {

namespace disconnects = proto::disconnects;

// How long a client gets to read a connect error before its connection is closed.
constexpr std::chrono::seconds kConnectErrorGrace{5};

// The status for a connection that ends with no close frame. It is never sent.
constexpr std::uint16_t kAbnormalClosure = 1006;

}  // namespace

const Framing& WebSocketEndpoint::framing(Dialect dialect, bool compressed) const {
  const DeflatingFraming& deflating = framings[static_cast<std::size_t>(dialect)];
  if (compressed) return deflating;
  return deflating.plain();
}

MessageLimits WebSocketEndpoint::limits(bool compressed) const {
  return {
      .bytes = static_cast<std::size_t>(options.message_size_limit),
      .inflated_bytes = compressed ? static_cast<std::size_t>(options.inflated_size_limit()) : 0};
}

class WebSocketClient::FramePings final : private KeepAlive::Owner {
 public:
  explicit FramePings(WebSocketClient& connection) : connection_{connection} {
    keep_alive_.start();
  }

  void stop() { keep_alive_.stop(); }
  void on_pong() {
    if (keep_alive_.on_pong()) connection_.session_.client().meter().on_pong(keep_alive_);
  }

 private:
  Loop& loop() const override { return connection_.loop(); }
  void send_ping() override { connection_.writer().enqueue(whole_frame(Opcode::ping, {})); }

  void on_pong_timeout() override {
    // Reading is paused, so the pong may be in the unread input.
    if (!connection_.session_.accepts_input()) return keep_alive_.start();
    // The ping may be queued behind a large message that the peer is still reading.
    if (connection_.writer().take_progress()) return keep_alive_.start();

    constexpr std::string_view kReason =
        "it did not answer a ping frame within client.pong_timeout";
    connection_.on_error_status(kAbnormalClosure, kReason);
    connection_.destroy_later();
    connection_.on_peer_gone(kReason);
  }

  WebSocketClient& connection_;
  KeepAlive keep_alive_{*this, connection_.session_.client().settings().client,
                        /*expects_pongs=*/true};
};

WebSocketClient::WebSocketClient(const WebSocketEndpoint& endpoint, Loop& loop,
                                 std::unique_ptr<Socket> socket, TransportTraits traits,
                                 bool compressed, RequestIdentity identity)
    : WebSocket{endpoint.node.connections, loop, std::move(socket), endpoint.writer,
                endpoint.framing(traits.dialect, compressed)},
      is_compressed_{compressed},
      endpoint_{endpoint},
      session_{endpoint.node.sessions, loop, writer(), *this, traits, std::move(identity)} {}

WebSocketClient::~WebSocketClient() = default;

void WebSocketClient::connect(proto::ConnectRequest request) {
  session_id_ = std::make_unique<const std::string>(random_uuid());
  session_.connect(std::move(request));
}

bool WebSocketClient::receive(std::string_view message, bool /*is_text*/) {
  if (session_.client().dialect() != Dialect::one_way) {
    if (!session_.accepts_input()) {
      charge_input((held_ ? held_->bytes : 0) + message.size());
      held_->next_message = message;
      return false;
    }
    session_.receive(message, message.size() > FrameReader::kInlineBudgetBytes);
    charge_input(message.size());
    return wants_reading();
  }

  if (session_id_) return true;
  proto::ConnectRequest request;
  if (const auto malformed = proto::decode(proto::Format::json, message, request)) {
    // Closed first, so that no disconnect push is sent.
    close(disconnects::bad_request, Writer::Pending::flush);
    session_.client().close(disconnects::bad_request,
                            "malformed request: " + malformed->describe());
  } else {
    connect(std::move(request));
  }
  return true;
}

void WebSocketClient::resume_input() {
  const auto message = held_ ? std::exchange(held_->next_message, {}) : std::nullopt;
  if (message) session_.receive(*message);
  charge_input(message ? message->size() : 0);
  if (wants_reading()) resume_reading();
}

void WebSocketClient::charge_input(std::size_t bytes) {
  if (session_.accepts_input()) return held_.reset();
  if (!held_) held_ = std::make_unique<HeldInput>(Waker::to<&WebSocketClient::on_evicted>(*this));
  held_->bytes = bytes;
  if (bytes <= ConnectionBudget::kUncountedBytes) return held_->claim.release();
  held_->claim.hold(connections().budget().unfinished_input(loop()), bytes);
}

void WebSocketClient::on_peer_gone(std::string_view reason) {
  session_.client().close(disconnects::connection_closed, reason);
}

void WebSocketClient::on_error_status(std::uint16_t status, std::string_view reason) {
  std::string cause{reason};
  const auto add_limit = [&](std::string_view option, std::int64_t bytes) {
    cause.append(": ").append(name()).append(".").append(option);
    cause.append(" is ").append(std::to_string(bytes));
  };
  if (reason == kTooLong) {
    add_limit("message_size_limit", endpoint_.options.message_size_limit);
  } else if (reason == kTooLongInflated) {
    add_limit("decompressed_message_size_limit", endpoint_.options.inflated_size_limit());
  } else if (status == kTooBig) {
    cause += ": a message was over its own limit, which is below channel.max_publication_size";
    if (session_.client().connected()) {
      session_.client().context().clients.size_limited().add(
          session_.client().user(), session_.client().identity().app_name(), loop().now());
    }
  }
  static log::Throttled closed{"WebSocket closed abnormally"};
  closed.write(log::Level::info, cause,
               {{"client", session_.client().id()},
                {"user", session_.client().user()},
                {"code", status},
                {"reason", cause}});
}

void WebSocketClient::close(const proto::Disconnect& why, Writer::Pending pending) {
  if (frame_pings_) frame_pings_->stop();
  const bool with_frame = endpoint_.sends_close_frame && why != disconnects::connection_closed;
  if (with_frame) session_.client().meter().on_close_frame(why);
  finish(pending, with_frame ? close_frame(why.code, why.reason) : Packet{});
}

void WebSocketClient::on_connect_error(const proto::Error& /*error*/) {
  close_after(kConnectErrorGrace);
}

void WebSocketClient::start_frame_pings() { frame_pings_ = std::make_unique<FramePings>(*this); }

void WebSocketClient::on_pong() {
  if (frame_pings_) frame_pings_->on_pong();
}

}  // namespace gyre
