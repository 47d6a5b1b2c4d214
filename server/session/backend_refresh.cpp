// Connections and subscriptions that the backend keeps alive, with no word to the client.

#include <utility>

#include "server/backend/proxy_registry.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

// A backend that is down must not take every client with it. No other failure extends anything:
// an answer that is not understood may have been meant as a refusal.
constexpr std::int64_t kReprieveSeconds = 60;

// Nothing if the answer is unusable.
std::optional<RefreshResponse> interpret(ProxyResult<RefreshResponse> decision, std::int64_t now) {
  if (decision) return std::move(*decision).value_or(RefreshResponse{.expired = true});

  const ProxyError& rebuff = decision.error();
  if (rebuff.kind == ProxyError::Kind::refused) return RefreshResponse{.expired = true};
  static log::Throttled failed{"refresh failed"};
  failed.write(log::Level::error, rebuff.reason, {{"reason", rebuff.reason}});
  if (rebuff.kind == ProxyError::Kind::unusable) return std::nullopt;
  return RefreshResponse{.expire_at = now + kReprieveSeconds};
}

}  // namespace

Async<> Session::refresh_by(Proxy& proxy) {
  auto asking = proxy.refresh(as_caller());
  auto decision = co_await asking;
  if (closed()) co_return Done{};

  std::optional<RefreshResponse> answer = interpret(std::move(decision), unix_now());
  if (!answer) {
    close(proto::disconnects::internal_server_error,
          "it expired, and the refresh proxy's call failed");
  } else if (answer->expired || answer->expire_at <= unix_now()) {
    close(proto::disconnects::connection_expired,
          "it expired, and the refresh proxy did not extend it");
  } else {
    if (!answer->info.empty()) info_ = std::move(answer->info);
    if (!answer->meta.empty()) profile().meta = std::move(answer->meta);
    set_expiry(answer->expire_at);
  }
  co_return Done{};
}

Async<> Session::refresh_by(Proxy& proxy, Subscription& asked_about) {
  const std::string channel = asked_about.channel();
  const std::uint32_t generation = asked_about.generation();
  asked_about.await_refresh();
  auto asking = proxy.sub_refresh(as_caller(), channel);
  auto decision = co_await asking;

  Subscription* subscription = subscriptions_.find_started(channel);
  if (subscription == nullptr || subscription->generation() != generation) co_return Done{};
  const std::int64_t now = unix_now();
  std::optional<RefreshResponse> answer = interpret(std::move(decision), now);
  if (!answer || answer->expired || (answer->expire_at != 0 && answer->expire_at < now)) {
    expire(*subscription, "it expired, and the sub_refresh proxy did not extend it");
  } else {
    subscription->refresh(answer->expire_at);
    if (!answer->info.empty()) subscription->set_info(std::move(answer->info));
  }
  co_return Done{};
}

}  // namespace gyre
