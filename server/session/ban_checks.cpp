// What blocked users and revoked tokens mean for one connection.

#include <utility>

#include "server/session/session.hpp"

namespace gyre {

void Session::set_token(TokenId token) {
  profile().token_alias = node_.clients.index_token(*this, &token);
  profile().token = std::move(token);
}

Verdict Session::check_bans() const {
  if (node_.bans.is_blocked(user_)) {
    return Failure{proto::disconnects::force_disconnect, "the user was given to block_user"};
  }
  const auto ban = known().token ? node_.bans.check_token(*known().token, user_) : std::nullopt;
  if (ban) return Failure{proto::disconnects::invalid_token, std::string{*ban}};
  return std::nullopt;
}

std::optional<std::string_view> Session::check_token_of(const Subscription& subscription) const {
  if (subscription.token() == nullptr) return std::nullopt;
  return node_.bans.check_token(*subscription.token(), user_, subscription.channel());
}

void Session::obey_bans() {
  if (const Verdict ban = check_bans()) {
    return close(std::get<proto::Disconnect>(ban->outcome), ban->reason);
  }
  subscriptions_.remove_if([this](const auto& entry) {
    const auto& [channel, subscription] = entry;
    const auto ban = subscription->pending() ? std::nullopt : check_token_of(*subscription);
    if (ban) announce_end(channel, proto::unsubscribes::server_unsubscribe, *ban);
    return ban.has_value();
  });
}

}  // namespace gyre
