#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/auth/bans.hpp"
#include "server/auth/capabilities.hpp"
#include "server/auth/server_filters.hpp"
#include "server/backend/proxy.hpp"
#include "server/client/client_index.hpp"
#include "server/client/command_error.hpp"
#include "server/client/transport.hpp"
#include "util/lazy.hpp"

namespace gyre {

/// Who is on a connection and what it has been granted, according to its HTTP request, its token or
/// the backend.
///
/// Threads: the client's loop. Ownership: the client's.
class Identity {
 public:
  explicit Identity(RequestIdentity request);

  std::string_view client_id() const { return {client_id_.data(), client_id_.size()}; }
  /// Empty for an anonymous client.
  const std::string& user() const { return user_; }
  /// What other clients are shown of this one.
  proto::ClientInfo client_info() const { return {user_, std::string{client_id()}, rare().info}; }
  /// JSON that only the backend is shown.
  const std::string& meta() const { return rare().meta; }
  const std::string& app_name() const { return common().app_name; }
  const std::string& app_version() const { return common().app_version; }
  const ClientHeaders& headers() const { return rare().headers; }
  const std::optional<TokenId>& token() const { return common().token; }
  const ChannelCapabilities& caps() const { return rare().grants.get().caps; }
  const ConnectionFilters& filters() const { return rare().grants.get().filters; }

  /// Only before the client is added to the registry, which indexes it by user.
  void set_user(std::string user) { user_ = std::move(user); }
  /// An empty argument leaves that value as it is.
  void update(std::string info, std::string meta = {});
  void set_app(std::string_view name, std::string_view version);
  void set_emulated_headers(HttpClient::Headers headers);
  /// `alias` is from ClientRegistry::index_token().
  void set_token(TokenId token, std::unique_ptr<ClientIndex::Alias> alias);

  // After either of these, a connected client needs SubscriptionSet::apply_new_grants().
  void set_caps(ChannelCapabilities caps);
  /// A null filter leaves the channel's as it is.
  void set_filter(const std::string& channel, proto::SharedFilter filter,
                  const ChannelRules& rules);

  /// A refusal by a namespace's rules. Its reason says if the client's `caps` were no help either.
  CommandError refusal_for(const PermissionError& denied) const;

  /// Returns a disconnect if the user is blocked or the token is revoked.
  std::optional<CommandError> check_bans(const Bans& bans) const;

 private:
  // Each is allocated on first use. A bare anonymous client has none, and an SDK with a plain token
  // has only the last.
  struct Grants {
    ChannelCapabilities caps;
    ConnectionFilters filters;
  };
  struct RareDetails {
    std::string info;
    std::string meta;
    ClientHeaders headers;
    Lazy<Grants> grants;
  };
  struct CommonDetails {
    std::string app_name;
    std::string app_version;
    std::optional<TokenId> token;
    std::unique_ptr<ClientIndex::Alias> token_alias;
    Lazy<RareDetails> rare;
  };

  const CommonDetails& common() const { return common_.get(); }
  const RareDetails& rare() const { return common().rare.get(); }
  RareDetails& edit_rare() { return common_.edit().rare.edit(); }

  std::array<char, 36> client_id_;  // A UUID. A string would allocate it separately.
  std::string user_;
  Lazy<CommonDetails> common_;
};

}  // namespace gyre
