#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>

#include "proto/codes.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/backend/proxy_response.hpp"
#include "server/engine/engine.hpp"
#include "util/expected.hpp"

namespace gyre {

/// Why a command failed, and what the client gets for it: an error reply or a disconnect.
struct CommandError {
  using Response = std::variant<proto::Error, proto::Disconnect>;

  std::uint32_t code() const {
    return std::visit([](const auto& sent) { return sent.code; }, for_client);
  }
  /// The error's message, or the disconnect's reason.
  const std::string& text() const {
    const auto* error = std::get_if<proto::Error>(&for_client);
    return error != nullptr ? error->message : std::get<proto::Disconnect>(for_client).reason;
  }

  Response for_client;
  std::string reason;          ///< For the log, and for the body of a plain event stream's refusal.
  bool names_backend = false;  ///< The reason describes a backend, so it is only for the log.
};

/// Success means that nothing is left to do: the command has been answered, or the client closed.
using CommandResult = Expected<Done, CommandError>;

inline constexpr const char* kPayloadIsNotJson = "the client speaks JSON, and a payload does not";

inline CommandError to_command_error(const PermissionError& error) {
  return {error.error, std::string{error.reason}};
}

inline CommandError to_command_error(const ProxyError& error) {
  return {.for_client = error.for_client, .reason = error.reason, .names_backend = true};
}

inline CommandError to_command_error(const EngineError& error) {
  using Kind = EngineError::Kind;
  if (error.kind == Kind::bad_request) return {proto::errors::bad_request, error.message};
  if (error.kind == Kind::over_limit) return {proto::errors::limit_exceeded, error.message};
  if (error.kind == Kind::not_available) return {proto::errors::not_available, error.message};
  return {proto::errors::internal_server_error, error.message};
}

/// Closes the connection with 3004 (internal server error), after which a client reconnects.
inline CommandError server_failure(const EngineError& error) {
  return {proto::disconnects::internal_server_error, error.message};
}

/// If subscribing may work next time, the connection is closed, so that the client starts afresh.
inline CommandError subscribe_error(const EngineError& error) {
  return error.kind == EngineError::Kind::failure ? server_failure(error) : to_command_error(error);
}

/// Closes the connection with 3501 (bad request).
inline CommandError protocol_violation(std::string reason) {
  return {proto::disconnects::bad_request, std::move(reason)};
}

}  // namespace gyre
