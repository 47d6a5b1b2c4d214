#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "server/api/context.hpp"
#include "server/api/error.hpp"
#include "server/backend/json_or_base64.hpp"
#include "server/engine/engine.hpp"
#include "server/metrics/labels.hpp"

namespace gyre::api {

/// One call of a method: where it runs, and the checks that methods share. Each function that
/// returns an error has logged its reason, except for a consumer, which gets the reason in the
/// error and logs it with the message's position. Coroutines take a Call by value.
struct Call {
  /// Logs at level info that the call was refused, and returns `error`.
  ApiError refuse(const ApiError& error, std::string_view reason,
                  std::string_view channel = {}) const;
  /// Refuses with 107 (bad request), and tells the reason to the caller as well as to the log.
  ApiError bad_request(std::string_view reason, std::string_view channel = {}) const;
  /// For a response of which ChunkedText::exceeds_budget() is true.
  ApiError refuse_for_lack_of_memory() const;
  /// Logs at level error that the engine failed. The code is always 100 (internal), and the error
  /// is temporary if the engine's is.
  ApiError fail(const EngineError& error, std::string_view channel = {}) const;
  /// The same for a store of maps, whose refusals of a key or a cursor are 107 (bad request), and
  /// whose limits are 106.
  ApiError fail_in_map(const EngineError& error, std::string_view channel) const;
  /// Records in the traces that a publish, or a change of a map's `key`, was refused or failed.
  void trace_refused_publish(std::string_view channel, const ApiError& error,
                             std::string_view key = {}) const;

  /// Fails with 107 (bad request) for an empty name or a pattern, and with 102 (unknown channel)
  /// for an unknown namespace. The API puts no other limit on names. A reload may destroy the
  /// options at the next co_await.
  ApiResult<const config::ChannelOptions*> options_of(std::string_view channel) const;
  /// The same for a name that can be subscribed to, which may be a pattern.
  ApiResult<const config::ChannelOptions*> options_of_subscription(std::string_view name) const;
  /// Like options_of(), and fails with 107 for a channel that is not a map.
  ApiResult<const config::ChannelOptions*> options_of_map(std::string_view channel) const;
  /// Fails with 107 (bad request) for invalid base64, and for JSON that is not UTF-8.
  ApiResult<std::string> bytes_of(const JsonOrBase64& payload) const;
  /// Fails with 106 (too large) if `bytes` is over `channel.max_publication_size`.
  std::optional<ApiError> check_size(std::size_t bytes, std::string_view channel = {}) const;

  const ApiContext& node;
  Loop& loop;
  std::string_view method;  ///< For the log and the metrics. Never a caller's text.
  metrics::ApiProtocol protocol = metrics::ApiProtocol::http;
};

/// Counts `error` in the metrics of `method`, and returns it.
ApiError count_error(std::string_view method, ApiError error,
                     metrics::ApiProtocol protocol = metrics::ApiProtocol::http);

/// Shortens a caller's text to what a line of the log may hold.
inline std::string_view abridged(std::string_view text) { return text.substr(0, 256); }

}  // namespace gyre::api
