#include "server/client/identity.hpp"

#include "server/runtime/random.hpp"

namespace gyre {

Identity::Identity(RequestIdentity request) : user_{std::move(request.user)} {
  random_uuid().copy(client_id_.data(), client_id_.size());
  if (!request.headers.empty()) edit_rare().headers.real = std::move(request.headers);
}

void Identity::update(std::string info, std::string meta) {
  if (!info.empty()) edit_rare().info = std::move(info);
  if (!meta.empty()) edit_rare().meta = std::move(meta);
}

void Identity::set_app(std::string_view name, std::string_view version) {
  constexpr std::size_t kMaxBytes = 64;  // The client chooses them, and they are kept for long.
  if (name.empty() && version.empty()) return;
  common_.edit().app_name = name.substr(0, kMaxBytes);
  common_.edit().app_version = version.substr(0, kMaxBytes);
}

void Identity::set_emulated_headers(HttpClient::Headers headers) {
  if (!headers.empty()) edit_rare().headers.emulated = std::move(headers);
}

void Identity::set_token(TokenId token, std::unique_ptr<ClientIndex::Alias> alias) {
  common_.edit().token = std::move(token);
  common_.edit().token_alias = std::move(alias);
}

void Identity::set_caps(ChannelCapabilities caps) {
  if (!caps.empty() || rare().grants) edit_rare().grants.edit().caps = std::move(caps);
}

void Identity::set_filter(const std::string& channel, proto::SharedFilter filter,
                          const ChannelRules& rules) {
  if (filter) edit_rare().grants.edit().filters.set(channel, std::move(filter), rules);
}

CommandError Identity::refusal_for(const PermissionError& denied) const {
  CommandError error = to_command_error(denied);
  if (!caps().empty() && denied.error == proto::errors::permission_denied) {
    error.reason += "; no entry of the connection's caps allows it";
  }
  return error;
}

std::optional<CommandError> Identity::check_bans(const Bans& bans) const {
  if (bans.is_blocked(user_)) {
    return CommandError{proto::disconnects::force_disconnect, "the user was given to block_user"};
  }
  const auto ban = token() ? bans.check_token(*token(), user_) : std::nullopt;
  if (ban) return CommandError{proto::disconnects::invalid_token, std::string{*ban}};
  return std::nullopt;
}

}  // namespace gyre
