#include "server/api/call.hpp"

#include <utility>
#include <variant>

#include "proto/base64.hpp"
#include "proto/utf8.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/engine/engine.hpp"
#include "server/runtime/log.hpp"

namespace gyre::api {

Error Call::refuse(const Error& error, std::string_view reason, std::string_view channel) const {
  log::info("API call refused", {{"method", method},
                                 {"channel", abridged(channel)},
                                 {"code", error.code},
                                 {"reason", reason}});
  return error;
}

Error Call::fail(const EngineError& error, std::string_view channel) const {
  log::error("API call failed",
             {{"method", method}, {"channel", abridged(channel)}, {"error", error.message}});
  return kInternal;
}

Expected<const config::ChannelOptions*, Error> Call::options_of(std::string_view channel) const {
  if (channel.empty()) return refuse(kBadRequest, "channel is required");
  if (const config::ChannelOptions* options = node.rules.find(channel)) return options;
  return refuse(kUnknownChannel, "its namespace is not in channel.namespaces", channel);
}

Expected<std::string, Error> Call::bytes_of(const Payload& payload) const {
  if (payload.base64.empty()) {
    // It could not be sent to JSON clients, and each that met it would be closed for good.
    if (proto::is_utf8(payload.json)) return std::string{payload.json};
    return refuse(kBadRequest, "a payload is not UTF-8: send other bytes as base64");
  }
  // Many encoders, such as Ruby's and base64(1), break their output into lines.
  std::string digits = payload.base64;
  std::erase_if(digits, [](char c) { return c == '\n' || c == '\r'; });
  if (auto bytes = proto::base64_decode(digits)) return std::move(*bytes);
  return refuse(kBadRequest, "invalid base64: use the standard alphabet, with padding");
}

Async<Outcome> run(Call call, Request&& request) {
  return std::visit([&](auto& parameters) { return handle(call, std::move(parameters)); }, request);
}

}  // namespace gyre::api
