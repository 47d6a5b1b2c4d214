#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "proto/codes.hpp"
#include "proto/messages.hpp"
#include "server/auth/grant.hpp"
#include "server/engine/maps.hpp"
#include "server/hub/channel_service.hpp"
#include "util/expected.hpp"

// The responses of the application's backend to proxy calls.

namespace gyre {

struct ConnectResponse {
  struct Channel {
    SubscriptionGrant grant;
    bool cache_recover = false;
  };

  std::string user;
  std::int64_t expire_at = 0;
  std::string info;
  std::string data;
  std::string meta;
  std::map<std::string, Channel> channels;  ///< Not yet checked against the namespaces.
  ChannelCapabilities caps;
};

/// An empty `info` keeps the present value.
struct RefreshResponse {
  bool expired = false;
  std::int64_t expire_at = 0;
  std::string info;
};

/// What is not set here keeps its present value.
struct RenewedGrants {
  std::optional<CapabilitySet> allow;
  proto::SharedFilter server_filter;
};

struct ConnectionRefreshResponse : RefreshResponse {
  std::string meta;          ///< If empty, the present value is kept.
  ChannelCapabilities caps;  ///< They replace the present ones, even if they are empty.
  std::map<std::string, RenewedGrants> subs;
};

struct SubRefreshResponse : RefreshResponse {
  RenewedGrants grants;
};

struct PublishResponse {
  std::string data;  ///< If empty, the client's data is published.
  proto::StringMap tags;
  std::uint64_t version = 0;
  PublishParams params;
};

/// For a write to a map or a removal. An empty key or data keeps the client's.
struct MapChangeResponse {
  std::string key;
  std::string data;
  proto::StringMap tags;
  MapWriteOptions options;
};

/// Why a call to a proxy gave no result.
struct ProxyError {
  enum class Kind {
    refused,   ///< The backend said no, in its body or with a status that has a transform.
    outage,    ///< The backend is busy, cannot be reached, or reports a fault of its own.
    unusable,  ///< Any other failure: the request cannot be sent, or the response cannot be used.
  };

  static ProxyError outage(std::string reason) {
    return {Kind::outage, proto::errors::internal_server_error, std::move(reason)};
  }
  static ProxyError unusable(std::string reason,
                             const proto::Error& error = proto::errors::internal_server_error) {
    return {Kind::unusable, error, std::move(reason)};
  }

  Kind kind;
  /// What the client is told. The backend chooses it if it refused; otherwise Gyre does.
  std::variant<proto::Error, proto::Disconnect> for_client;
  std::string reason;  ///< For the log.
};

/// The optional is empty if the backend responded with an empty object.
template <class Response>
using ProxyResult = Expected<std::optional<Response>, ProxyError>;

/// Parses the body of a 200. It succeeds only if the body has a `result` object or is `{}`.
/// `Response` is one of the structs above, SubscriptionGrant or proto::RPCResult.
template <class Response>
ProxyResult<Response> parse_proxy_response(std::string_view body, std::size_t max_info_bytes);

}  // namespace gyre
