#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "proto/codes.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/auth/claims.hpp"
#include "server/backend/proxy_response.hpp"
#include "server/engine/engine.hpp"

namespace gyre {

/// How a command goes wrong: with an error reply, or with the end of the connection.
struct Failure {
  using Outcome = std::variant<proto::Error, proto::Disconnect>;

  Outcome outcome;
  std::string reason;  ///< For the log.
};

/// Nothing: the command succeeded, and has been answered.
using Verdict = std::optional<Failure>;

inline Failure failure_of(const PermissionError& refusal) {
  return {refusal.error, std::string{refusal.reason}};
}

inline Failure failure_of(const ProxyError& rebuff) { return {rebuff.for_client, rebuff.reason}; }

inline Failure failure_of(const EngineError& error) {
  using Kind = EngineError::Kind;
  if (error.kind == Kind::bad_request) return {proto::errors::bad_request, error.message};
  if (error.kind == Kind::not_available) return {proto::errors::not_available, error.message};
  return {proto::errors::internal_server_error, error.message};
}

/// Each command has its own answers to an invalid token and to an expired one.
inline Failure failure_of(const TokenError& refusal, const Failure::Outcome& invalid,
                          const Failure::Outcome& expired) {
  using Kind = TokenError::Kind;
  if (refusal.kind == Kind::unknown_channel)
    return {proto::errors::unknown_channel, refusal.reason};
  if (refusal.kind == Kind::unavailable)
    return {proto::errors::internal_server_error, refusal.reason};
  return {refusal.kind == Kind::expired ? expired : invalid, refusal.reason};
}

inline Failure bad_request(std::string reason) {
  return {proto::disconnects::bad_request, std::move(reason)};
}

inline Verdict check_name_length(std::string_view channel, const config::Channel& config) {
  if (config.max_length <= 0 || std::ssize(channel) <= config.max_length) return std::nullopt;
  return Failure{proto::errors::bad_request, "the name is longer than channel.max_length"};
}

inline Failure not_json() {
  return {proto::disconnects::inappropriate_protocol,
          "the client speaks JSON, and a payload does not"};
}

}  // namespace gyre
