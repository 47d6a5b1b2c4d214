#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/event_id.hpp"
#include "server/client/command_error.hpp"
#include "server/http/message.hpp"

// What a request to `uni_sse` asks for besides a connect, and the responses that are not streams.

namespace gyre {

/// Whether it names its channels in the query, and has no connect request of the protocol.
bool is_plain_request(const HttpRequest& request);

/// The connect request that a plain request stands for, or else what is wrong with it.
Expected<proto::ConnectRequest, std::string> plain_connect_request(const HttpRequest& request);

/// Whether the client is an EventSource that has had an event, and so comes back by itself.
bool is_reconnect(const HttpRequest& request);

/// Where a request asks its channels to start, apart from the positions in its connect request.
class StreamStart {
 public:
  explicit StreamStart(const HttpRequest& request);

  /// Null if there is no id, or it has no intact entry for the channel.
  const proto::EventIdEntry* entry_of(std::string_view channel) const;
  /// Nothing if the channel starts now, or where the connect request says.
  std::optional<proto::StreamPosition> position_in(std::string_view channel) const;

 private:
  std::vector<proto::EventIdEntry> entries_;
  bool has_id_ = false;
  bool is_from_start_ = false;
};

/// The answer to a plain request whose connect has failed. Its body names the cause.
HttpResponse plain_refusal(const CommandError& error);

/// If the request has the id of a stream's last event, returns a response that stops an
/// EventSource.
std::optional<HttpResponse> check_not_ended(const HttpRequest& request);

/// An EventSource gives up after any status but 200. So if `refusal` is temporary, this makes it a
/// stream that ends at once, after which the client tries again.
HttpResponse as_retry_if_temporary(HttpResponse refusal);

}  // namespace gyre
