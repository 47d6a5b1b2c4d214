#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/auth/bans.hpp"
#include "server/backend/proxy.hpp"
#include "server/client/client_index.hpp"
#include "server/client/command_error.hpp"
#include "server/client/transport.hpp"

namespace gyre {

/// Who is on a connection, according to its HTTP request, its token or the backend.
///
/// Threads: the client's loop. Ownership: the client's.
class Identity {
 public:
  explicit Identity(RequestIdentity request);

  std::string_view client_id() const { return {client_id_.data(), client_id_.size()}; }
  /// Empty for an anonymous client.
  const std::string& user() const { return user_; }
  /// What other clients are shown of this one.
  proto::ClientInfo client_info() const {
    return {user_, std::string{client_id()}, details_or_empty().info};
  }
  /// JSON that only the backend is shown.
  const std::string& meta() const { return details_or_empty().meta; }
  const std::string& app_name() const { return details_or_empty().app_name; }
  const std::string& app_version() const { return details_or_empty().app_version; }
  const ClientHeaders& headers() const { return details_or_empty().headers; }
  const std::optional<TokenId>& token() const { return details_or_empty().token; }

  /// Only before the client is added to the registry, which indexes it by user.
  void set_user(std::string user) { user_ = std::move(user); }
  /// An empty argument leaves that value as it is.
  void update(std::string info, std::string meta = {});
  void set_app(std::string_view name, std::string_view version);
  void set_emulated_headers(HttpClient::Headers headers);
  /// `alias` is from ClientRegistry::index_token().
  void set_token(TokenId token, std::unique_ptr<ClientIndex::Alias> alias);

  /// Returns a disconnect if the user is blocked or the token is revoked.
  std::optional<CommandError> check_bans(const Bans& bans) const;

 private:
  // Allocated on first use, since a bare anonymous client has none of these.
  struct Details {
    std::string info;
    std::string meta;
    std::string app_name;
    std::string app_version;
    ClientHeaders headers;
    std::optional<TokenId> token;
    std::unique_ptr<ClientIndex::Alias> token_alias;
  };

  Details& details();
  const Details& details_or_empty() const;

  std::array<char, 36> client_id_;  // A UUID. A string would allocate it separately.
  std::string user_;
  std::unique_ptr<Details> details_;
};

}  // namespace gyre
