// Core NATS over WebSocket. It is a stream of lines, which frames may cut anywhere, and it does not
// acknowledge a publish.

#include "bench/load/protocol.hpp"
#include "proto/json_writer.hpp"

namespace gyre::load {
namespace {

class NatsProtocol final : public Protocol {
 public:
  explicit NatsProtocol(const Target& target) : path_{target.clients.path}, connect_{"CONNECT "} {
    proto::JsonWriter json{connect_};
    json.begin_object().key("verbose").boolean(false).key("pedantic").boolean(false);
    if (!target.token_secret.empty()) json.key("auth_token").string(target.token_secret);
    json.end_object();
    connect_ += "\r\n";
  }

  /// The PONG confirms the CONNECT and every SUB, since the server handles them in order.
  ClientHandshake handshake_for(std::string_view /*user*/,
                                std::span<const std::string> channels) const override {
    std::string lines = connect_;
    std::size_t id = 0;
    for (const std::string& channel : channels) {
      lines.append("SUB ").append(channel).append(" ").append(std::to_string(++id)).append("\r\n");
    }
    ClientHandshake handshake{.path = path_, .confirmations = 1};
    append_client_frame(handshake.commands, Opcode::binary, lines + "PING\r\n");
    return handshake;
  }

  void read(std::string_view& input, ProtocolListener& listener) const override {
    for (std::size_t end = input.find('\n'); end != input.npos; end = input.find('\n')) {
      const std::string_view line = input.substr(0, end - 1);
      std::size_t used = end + 1;
      if (line.starts_with("MSG ")) {
        const std::size_t size = leading_number(line.substr(line.rfind(' ') + 1));
        if (size > input.size() || used + size + 2 > input.size()) return;
        listener.deliver(input.substr(used, size));
        used += size + 2;
      } else if (line == "PING") {
        listener.send_pong(Opcode::binary, "PONG\r\n");
      } else if (line == "PONG") {
        listener.confirm();
      } else if (line.starts_with("-ERR")) {
        listener.fail("the server said " + quote(line));
      }
      input.remove_prefix(used);
    }
  }

  bool publishes_by_http() const override { return false; }
  std::size_t batch_limit() const override { return 256; }

  void publish(std::span<const OutgoingMessage> messages, const Payloads& payloads,
               std::string& out) const override {
    const std::string size = std::to_string(payloads.size());
    lines_.clear();
    for (const OutgoingMessage& message : messages) {
      lines_.append("PUB ").append(message.channel).append(" ").append(size).append("\r\n");
      payloads.append(lines_, message.number);
      lines_ += "\r\n";
    }
    append_client_frame(out, Opcode::binary, lines_);
  }

  void publish_as_client(const OutgoingMessage& message, const Payloads& payloads,
                         std::string& out) const override {
    publish({&message, 1}, payloads, out);
  }

 private:
  std::string path_;
  std::string connect_;
  mutable std::string lines_;  // Kept for its capacity.
};

}  // namespace

std::unique_ptr<Protocol> make_nats_protocol(const Target& target) {
  return std::make_unique<NatsProtocol>(target);
}

}  // namespace gyre::load
