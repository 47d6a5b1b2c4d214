// Nchan, the nginx module. The URL subscribes, and each WebSocket message is a bare payload.

#include <cctype>
#include <utility>

#include <fmt/core.h>

#include "bench/load/protocol.hpp"

namespace gyre::load {
namespace {

class NchanProtocol final : public Protocol {
 public:
  explicit NchanProtocol(const Target& target)
      : subscriber_path_{target.clients.path},
        publisher_path_{target.api.path + "/"},
        headers_{post_headers(target.api)} {
    for (const unsigned char byte : target.token_secret) {
      if (query_.empty()) query_ = "?token=";
      const bool plain = std::isalnum(byte) || byte == '-' || byte == '_' || byte == '.';
      query_ += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
    }
  }

  ClientHandshake handshake_for(std::string_view /*user*/,
                                std::span<const std::string> channels) const override {
    ClientHandshake handshake{.path = subscriber_path_};
    for (const std::string& channel : channels) {
      handshake.path.append(&channel == &channels.front() ? "/" : ",").append(channel);
    }
    handshake.path += query_;
    return handshake;
  }

  void read(std::string_view& input, ProtocolListener& listener) const override {
    listener.deliver(std::exchange(input, {}));
  }

  void publish(std::span<const OutgoingMessage> messages, const Payloads& payloads,
               std::string& out) const override {
    const OutgoingMessage& message = messages.front();
    append_post(out, publisher_path_ + std::string{message.channel}, headers_, payloads.size());
    payloads.append(out, message.number);
  }

  void publish_as_client(const OutgoingMessage& message, const Payloads& payloads,
                         std::string& out) const override {
    std::string payload;
    payloads.append(payload, message.number);
    append_client_frame(out, Opcode::text, payload);
  }

 private:
  std::string subscriber_path_;
  std::string publisher_path_;
  std::string headers_;
  std::string query_;
};

}  // namespace

std::unique_ptr<Protocol> make_nchan_protocol(const Target& target) {
  return std::make_unique<NchanProtocol>(target);
}

}  // namespace gyre::load
