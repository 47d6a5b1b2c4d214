#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/client/client.hpp"

namespace gyre {

/// What a token or the connect proxy grants a connection, besides its identity.
struct ConnectGrant {
  std::int64_t expire_at = 0;  ///< Unix seconds; 0 means never.
  std::string data;            ///< For the connect result.
  std::map<std::string, Authorization> channels;
  std::vector<std::string> ignored_channels;  ///< The token's `channels`, if it has `subs` too.
  bool is_from_proxy = false;
};

/// Finds out who a client is and which channels it may subscribe to, from its tokens, the backend
/// and the namespace's rules. A command makes one for itself, and so keeps the settings that it
/// began with through any reload.
///
/// Threads: the client's loop. Ownership: it and the arguments outlive its coroutines.
class Authenticator {
 public:
  template <class T>
  using Result = Async<Expected<T, CommandError>>;

  explicit Authenticator(Client& client) : client_{client}, settings_{client.hold_settings()} {}

  const Settings& settings() const { return *settings_; }

  /// Fills in the client's Identity from its token, or else from the connect proxy. Failing both,
  /// the client is anonymous if that is allowed, or else the user of a trusted header.
  Result<ConnectGrant> authenticate(const proto::ConnectRequest& request);
  /// Asks the subscription token if there is one. Otherwise it asks the connection's `caps`, and
  /// either the subscribe proxy or the namespace's rules.
  Result<Authorization> authorize(ChannelAccess access, const proto::SubscribeRequest& request);

  // These two check a token that is to replace an earlier one of the same client.

  Result<ConnectionClaims> verify_refresh(std::string_view token);
  Result<Authorization> verify_sub_refresh(std::string_view channel, std::string_view token);

  /// Makes the info, the meta, the grants and the token of verified claims the client's.
  void adopt(ConnectionClaims& claims);

 private:
  Result<ConnectGrant> authenticate_by_token(std::string_view token);
  Expected<ConnectGrant, CommandError> accept_proxy_response(ConnectResponse response);
  Result<Authorization> authorize_by_token(std::string_view channel, std::string_view token,
                                           bool is_refresh);

  Client& client_;
  const std::shared_ptr<const Settings> settings_;
};

}  // namespace gyre
