#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/load/payloads.hpp"
#include "bench/load/plan.hpp"
#include "bench/load/wire.hpp"

namespace gyre::load {

/// What a client sends to connect and to subscribe to its channels.
struct ClientHandshake {
  Transport transport = Transport::websocket;
  std::string path;
  std::string subprotocol;
  /// WebSocket frames that follow the upgrade, or the body of the request that opens an SSE stream.
  /// A one-way stream has none, because its request is in `path`.
  std::string commands;
  /// How many calls of ProtocolListener::confirm() the server's replies will cause.
  std::size_t confirmations = 0;
};

/// Is told what a protocol finds in a client's input.
class ProtocolListener {
 public:
  /// Returns whether `envelope`, which is one message of the protocol, held a payload of this run.
  virtual bool deliver(std::string_view envelope) = 0;
  /// The server has accepted one command of the handshake.
  virtual void confirm() = 0;
  /// The server has sent a ping, and this is the answer.
  virtual void send_pong(Opcode opcode, std::string_view payload) = 0;
  /// The server has refused the client or ended its subscription.
  virtual void fail(const std::string& reason) = 0;

 protected:
  ~ProtocolListener() = default;
};

struct OutgoingMessage {
  std::string_view channel;
  std::uint64_t number;
};

/// The messages of a request that the server did not accept.
struct RejectedMessages {
  std::vector<std::size_t> positions;
  std::string reason;
};

/// One server's protocol, as chosen by --dialect. It has no state for any connection.
class Protocol {
 public:
  virtual ~Protocol() = default;

  virtual ClientHandshake handshake_for(std::string_view user,
                                        std::span<const std::string> channels) const = 0;
  /// Reads a whole WebSocket message or SSE event, and removes from `input` what it has used. The
  /// rest is passed again, with the next message appended.
  virtual void read(std::string_view& input, ProtocolListener& listener) const = 0;

  /// Whether publishers make HTTP requests. If not, they are clients in no channel.
  virtual bool publishes_by_http() const { return true; }
  /// The most messages that one publish() takes.
  virtual std::size_t batch_limit() const { return 1; }
  /// Appends a request, or a frame.
  virtual void publish(std::span<const OutgoingMessage> messages, const Payloads& payloads,
                       std::string& out) const = 0;
  /// Appends the frame with which a subscriber publishes to its own channel.
  virtual void publish_as_client(const OutgoingMessage& message, const Payloads& payloads,
                                 std::string& out) const = 0;
  /// Checks the response to a request for `count` messages.
  virtual RejectedMessages check(const HttpMessage& response, std::size_t count) const;
};

std::unique_ptr<Protocol> make_protocol(const Target& target, const Load& load);

std::unique_ptr<Protocol> make_centrifugo_protocol(const Target& target, const Load& load);
std::unique_ptr<Protocol> make_nats_protocol(const Target& target);
std::unique_ptr<Protocol> make_nchan_protocol(const Target& target);

// Helpers for building requests and error messages.

/// Appends the head of a POST. Each of `headers` has its line end.
void append_post(std::string& out, std::string_view path, std::string_view headers,
                 std::size_t body_size);
/// The headers of every POST to `api`.
std::string post_headers(const Address& api);

/// Shortens text that came from a server, and makes it safe to print on a terminal.
std::string quote(std::string_view text);

}  // namespace gyre::load
