#include "server/api/call.hpp"

#include <utility>
#include <variant>

#include "server/api/metering.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/engine/engine.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::api {

Error Call::refuse(const Error& error, std::string_view reason, std::string_view channel) const {
  static log::Throttled refused{"API call refused"};
  refused.write(log::Level::info, reason,
                {{"method", method},
                 {"channel", abridged(channel)},
                 {"code", error.code},
                 {"reason", reason}});
  return error;
}

Error Call::refuse_for_lack_of_room() const {
  const std::string reason = "other long responses have yet to be read; try again";
  return refuse(kInternal.because(reason), reason);
}

Error Call::fail(const EngineError& error, std::string_view channel) const {
  static log::Throttled failed{"API call failed"};
  failed.error({{"method", method}, {"channel", abridged(channel)}, {"error", error.message}});
  return error.kind == EngineError::Kind::full ? kInternal.because(error.message) : kInternal;
}

Expected<const config::ChannelOptions*, Error> Call::options_of(std::string_view channel) const {
  if (channel.empty()) return refuse(kBadRequest, "channel is required");
  if (const config::ChannelOptions* options = node.rules().find(channel)) return options;
  return refuse(kUnknownChannel, "its namespace is not in channel.namespaces", channel);
}

Expected<std::string, Error> Call::bytes_of(const JsonOrBase64& payload) const {
  auto bytes = payload.bytes();
  if (!bytes) return refuse(kBadRequest, bytes.error().reason);
  return std::move(*bytes);
}

std::optional<Error> Call::check_size(std::size_t bytes, std::string_view channel) const {
  const std::optional<std::string> reason = node.rules().check_size(bytes);
  if (!reason) return std::nullopt;
  return refuse(kTooLarge, *reason, channel);
}

Async<Outcome> ready(Outcome outcome) { co_return outcome; }

Async<Outcome> handle(Call call, OversizeRequest request) {
  co_return call.refuse(kTooLarge, "a field is longer than " + std::to_string(request.max_bytes) +
                                       " bytes: see channel.max_publication_size");
}

Async<Outcome> run(Call call, Request&& request) {
  const metrics::Stopwatch since_start;
  Async<Outcome> running =
      std::visit([&](auto& parameters) { return handle(call, std::move(parameters)); }, request);
  if (!metrics::switches.enabled) return running;
  return metered(call.method, since_start, std::move(running));
}

}  // namespace gyre::api
