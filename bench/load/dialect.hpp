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

/// What a client says to get into its channels.
struct Greeting {
  std::string path;
  std::string subprotocol;
  std::string frames;             // Sent after the upgrade.
  std::size_t confirmations = 0;  // How many Inbox::confirm() they bring.
};

/// What a dialect tells a client of the bytes that it got.
class Inbox {
 public:
  /// Returns whether `envelope`, which is one message of the protocol, held a payload of this run.
  virtual bool deliver(std::string_view envelope) = 0;
  virtual void confirm() = 0;
  virtual void answer(Opcode opcode, std::string_view payload) = 0;
  /// The server has refused the client or ended its subscription.
  virtual void dismiss(const std::string& reason) = 0;

 protected:
  ~Inbox() = default;
};

struct Outgoing {
  std::string_view channel;
  std::uint64_t number;
};

/// The messages of a request that the server did not accept.
struct Refusal {
  std::vector<std::size_t> positions;
  std::string reason;
};

/// One server's protocol. It keeps nothing about any connection.
class Dialect {
 public:
  virtual ~Dialect() = default;

  virtual Greeting greet(std::string_view user, std::span<const std::string> channels) const = 0;
  /// Is given whole WebSocket messages. Removes from `input` what it has used; the rest comes
  /// again, with the next message behind it.
  virtual void read(std::string_view& input, Inbox& inbox) const = 0;

  /// Whether publishers make HTTP requests. If not, they are clients in no channel.
  virtual bool publishes_by_http() const { return true; }
  /// The most messages that one publish() takes.
  virtual std::size_t batch_limit() const { return 1; }
  /// Appends a request, or a frame.
  virtual void publish(std::span<const Outgoing> messages, const Payloads& payloads,
                       std::string& out) const = 0;
  /// Judges the response to a request for `count` messages.
  virtual Refusal check(const HttpMessage& response, std::size_t count) const;
};

std::unique_ptr<Dialect> make_dialect(const Target& target, const Load& load);

std::unique_ptr<Dialect> make_centrifugo_dialect(const Target& target, const Load& load);
std::unique_ptr<Dialect> make_nats_dialect(const Target& target);
std::unique_ptr<Dialect> make_nchan_dialect(const Target& target);

// For the dialects' own use.

/// Appends the head of a POST. Each of `headers` has its line end.
void append_post(std::string& out, std::string_view path, std::string_view headers,
                 std::size_t body_size);
/// The headers of every POST to `api`.
std::string post_headers(const Address& api);

/// A server's words, cut short and made safe for a terminal.
std::string quote(std::string_view text);

}  // namespace gyre::load
