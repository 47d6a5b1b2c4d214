// Nchan, the nginx module. The URL subscribes, and each WebSocket message is a bare payload.

#include <cctype>
#include <utility>

#include <fmt/core.h>

#include "bench/load/dialect.hpp"

namespace gyre::load {
namespace {

class NchanDialect final : public Dialect {
 public:
  explicit NchanDialect(const Target& target)
      : subscriber_path_{target.clients.path},
        publisher_path_{target.api.path + "/"},
        headers_{post_headers(target.api)} {
    for (const unsigned char byte : target.token_secret) {
      if (query_.empty()) query_ = "?token=";
      const bool plain = std::isalnum(byte) || byte == '-' || byte == '_' || byte == '.';
      query_ += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
    }
  }

  Greeting greet(std::string_view /*user*/, std::span<const std::string> channels) const override {
    Greeting greeting{.path = subscriber_path_};
    for (const std::string& channel : channels) {
      greeting.path.append(&channel == &channels.front() ? "/" : ",").append(channel);
    }
    greeting.path += query_;
    return greeting;
  }

  void read(std::string_view& input, Inbox& inbox) const override {
    inbox.deliver(std::exchange(input, {}));
  }

  void publish(std::span<const Outgoing> messages, const Payloads& payloads,
               std::string& out) const override {
    const Outgoing& message = messages.front();
    append_post(out, publisher_path_ + std::string{message.channel}, headers_, payloads.size());
    payloads.append(out, message.number);
  }

 private:
  std::string subscriber_path_;
  std::string publisher_path_;
  std::string headers_;
  std::string query_;
};

}  // namespace

std::unique_ptr<Dialect> make_nchan_dialect(const Target& target) {
  return std::make_unique<NchanDialect>(target);
}

}  // namespace gyre::load
