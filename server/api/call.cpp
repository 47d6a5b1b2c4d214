#include "server/api/call.hpp"

#include <utility>

#include "server/auth/channel_rules.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/trace/tracer.hpp"

namespace gyre::api {
namespace {

bool is_from_consumer(const Call& call) { return call.protocol == metrics::ApiProtocol::consuming; }

ApiError with_traced_reason(const Call& call, ApiError error, std::string_view reason) {
  if (call.node.tracer.is_on() || is_from_consumer(call)) error.traced_reason = reason;
  return error;
}

}  // namespace

ApiError Call::refuse(const ApiError& error, std::string_view reason,
                      std::string_view channel) const {
  if (is_from_consumer(*this)) return with_traced_reason(*this, error, reason);
  static log::Throttled refused{"API call refused"};
  refused.write(log::Level::info, reason,
                {{"method", method},
                 {"channel", abridged(channel)},
                 {"code", error.code},
                 {"reason", reason}});
  return with_traced_reason(*this, error, reason);
}

ApiError Call::bad_request(std::string_view reason, std::string_view channel) const {
  return refuse(kBadRequest.because(std::string{reason}), reason, channel);
}

ApiError Call::refuse_for_lack_of_memory() const {
  const std::string reason = "other long responses have yet to be read; try again";
  return refuse(kInternal.because(reason), reason);
}

ApiError Call::fail(const EngineError& error, std::string_view channel) const {
  static log::Throttled failed{"API call failed"};
  if (!is_from_consumer(*this)) {
    failed.error({{"method", method}, {"channel", abridged(channel)}, {"error", error.message}});
  }
  ApiError answer = error.is_temporary() ? kInternal : kPermanentInternal;
  if (error.kind != EngineError::Kind::failure) answer.cause = error.message;
  return with_traced_reason(*this, std::move(answer), error.message);
}

ApiError Call::fail_in_map(const EngineError& error, std::string_view channel) const {
  constexpr ApiError kMapIsFull{106, "limit exceeded", 400};
  if (error.kind == EngineError::Kind::over_limit) {
    return refuse(kMapIsFull.because(error.message), error.message, channel);
  }
  if (error.kind == EngineError::Kind::bad_request) return bad_request(error.message, channel);
  return fail(error, channel);
}

void Call::trace_refused_publish(std::string_view channel, const ApiError& error,
                                 std::string_view key) const {
  if (!node.tracer.is_on()) return;
  node.tracer.record({.kind = TraceEvent::Kind::refusal,
                      .channel = channel,
                      .method = "publish",
                      .code = error.code,
                      .key = key,
                      .reason = error.traced_reason.value_or("")});
}

ApiResult<const config::ChannelOptions*> Call::options_of(std::string_view channel) const {
  auto options = options_of_subscription(channel);
  if (!options || !(*options)->is_pattern(channel)) return options;
  return bad_request("with allow_wildcards, a name that ends in * is a pattern and not a channel",
                     channel);
}

ApiResult<const config::ChannelOptions*> Call::options_of_subscription(
    std::string_view name) const {
  if (name.empty()) return refuse(kBadRequest, "channel is required");
  if (const config::ChannelOptions* options = node.rules().find(name)) return options;
  return refuse(kUnknownChannel, "its namespace is not in channel.namespaces", name);
}

ApiResult<const config::ChannelOptions*> Call::options_of_map(std::string_view channel) const {
  auto options = options_of(channel);
  if (!options || (*options)->is_map()) return options;
  return bad_request("the channel is not a map; see its namespace's subscription_type", channel);
}

ApiResult<std::string> Call::bytes_of(const JsonOrBase64& payload) const {
  auto bytes = payload.bytes();
  if (!bytes) return refuse(kBadRequest, bytes.error().reason);
  return std::move(*bytes);
}

std::optional<ApiError> Call::check_size(std::size_t bytes, std::string_view channel) const {
  const std::optional<std::string> reason = node.rules().check_size(bytes);
  if (!reason) return std::nullopt;
  return refuse(kTooLarge, *reason, channel);
}

ApiError count_error(std::string_view method, ApiError error, metrics::ApiProtocol protocol) {
  metrics::api_errors.at(method, error.code, protocol).add();
  return error;
}

}  // namespace gyre::api
