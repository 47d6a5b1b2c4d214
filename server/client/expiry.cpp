#include "server/client/expiry.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "server/client/client.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

namespace disconnects = proto::disconnects;
using std::chrono::seconds;

// An outage of the backend must not disconnect every client, so it extends them by this much. No
// other failure extends anything: a response that is not understood may have been a refusal.
constexpr std::int64_t kOutageExtensionSeconds = 60;

// Returns nothing if the response is unusable.
template <class Response>
std::optional<Response> interpret(ProxyResult<Response> result, std::int64_t now) {
  if (result && result->has_value()) return std::move(*result);
  if (result || result.error().kind == ProxyError::Kind::refused)
    return Response{{.expired = true}};

  const ProxyError& error = result.error();
  static log::Throttled failed{"refresh failed"};
  failed.write(log::Level::error, error.reason, {{"reason", error.reason}});
  if (error.kind == ProxyError::Kind::unusable) return std::nullopt;
  return Response{{.expire_at = now + kOutageExtensionSeconds}};
}

void renew_grants(Client& client, ConnectionRefreshResponse response) {
  client.identity().set_caps(std::move(response.caps));
  for (auto& [channel, renewed] : response.subs) {
    client.identity().set_filter(channel, std::move(renewed.server_filter),
                                 client.settings().rules);
    Subscription* subscription = client.subscriptions().find_started(channel);
    if (subscription != nullptr && renewed.allow) subscription->set_grants(*renewed.allow, nullptr);
  }
  client.subscriptions().apply_new_grants();
}

}  // namespace

proto::Refresh time_to_live(std::int64_t expire_at, std::int64_t now) {
  constexpr std::int64_t kMaxSeconds = seconds{std::chrono::days{365}}.count();
  if (expire_at == 0) return {};
  return {true, static_cast<std::uint32_t>(std::clamp(expire_at, now, now + kMaxSeconds) - now)};
}

Expiry::Expiry(Client& client) : client_{client} {
  const Duration timeout = client_.settings().client.stale_close_delay;
  if (timeout.count() > 0) client_.loop().schedule(deadline(), timeout);
}

proto::Refresh Expiry::set(std::int64_t expire_at) {
  const proto::Refresh lifetime = time_to_live(expire_at, client_.unix_now());
  deadline_.cancel();
  is_queued_ = false;
  // The grace period lets a client's refresh command arrive. A proxy is asked without one.
  const Settings& settings = client_.settings();
  const Duration grace =
      settings.backend.for_refresh() ? Duration{} : settings.client.expired_close_delay;
  if (lifetime.expires) client_.loop().schedule(deadline(), seconds{lifetime.ttl} + grace);
  return lifetime;
}

void Expiry::on_deadline() {
  // Thousands of tokens may expire in the same second, and must not hold up the other timers.
  if (!std::exchange(is_queued_, true)) return client_.loop().enqueue(Work::close, deadline());

  const Client::State state = client_.state();
  if (state == Client::State::connecting || (state == Client::State::opened && is_input_waiting_)) {
    // The server caused the delay, so the client must not be told to give up.
    client_.close(disconnects::internal_server_error,
                  "connecting took all of client.stale_close_delay");
  } else if (!client_.connected()) {
    client_.close(disconnects::stale, "stale: it did not connect within client.stale_close_delay");
  } else if (Proxy* proxy = client_.settings().backend.for_refresh()) {
    client_.own_task(refresh_connection(*proxy));
  } else {
    client_.close(disconnects::connection_expired,
                  "it expired, and was not refreshed within client.expired_close_delay");
  }
}

Async<> Expiry::refresh_connection(Proxy& proxy) {
  auto asking = proxy.refresh(client_.as_proxy_caller());
  auto result = co_await asking;
  if (client_.closed()) co_return Done{};

  const bool is_answered = result.has_value();
  auto response = interpret(std::move(result), client_.unix_now());
  if (!response) {
    client_.close(disconnects::internal_server_error,
                  "it expired, and the refresh proxy's call failed");
  } else if (response->expired || response->expire_at <= client_.unix_now()) {
    client_.close(disconnects::connection_expired,
                  "it expired, and the refresh proxy did not extend it");
  } else {
    client_.identity().update(std::move(response->info), std::move(response->meta));
    set(response->expire_at);
    if (is_answered) renew_grants(client_, std::move(*response));
  }
  co_return Done{};
}

void Expiry::tick_or_expire(Subscription& subscription) {
  const Settings& settings = client_.settings();
  const std::int64_t grace = settings.client.expired_sub_close_delay / seconds{1};
  if (!subscription.is_expired_at(client_.unix_now() - grace)) {
    subscription.tick();
  } else if (Proxy* proxy = settings.backend.for_sub_refresh(subscription.options())) {
    subscription.tick();
    client_.own_task(refresh_subscription(*proxy, subscription));
  } else {
    expire(subscription, "it expired, and was not refreshed within client.expired_sub_close_delay");
  }
}

Async<> Expiry::refresh_subscription(Proxy& proxy, Subscription& expired) {
  const std::string channel = expired.channel();
  const std::uint32_t generation = expired.generation();
  expired.set_expire_at(0);  // It must not expire again while the backend is being asked.
  auto asking = proxy.sub_refresh(client_.as_proxy_caller(), channel);
  auto result = co_await asking;

  Subscription* subscription = client_.subscriptions().find_started(channel);
  if (subscription == nullptr || subscription->generation() != generation) co_return Done{};
  const std::int64_t now = client_.unix_now();
  auto response = interpret(std::move(result), now);
  if (!response || response->expired || (response->expire_at != 0 && response->expire_at < now)) {
    expire(*subscription, "it expired, and the sub_refresh proxy did not extend it");
  } else {
    subscription->set_expire_at(response->expire_at);
    if (!response->info.empty()) subscription->set_info(std::move(response->info));
    auto& [allow, filter] = response->grants;
    subscription->set_grants(allow.value_or(subscription->allow()), std::move(filter));
  }
  co_return Done{};
}

// A client can get a server-side subscription back only by reconnecting.
void Expiry::expire(Subscription& subscription, std::string_view reason) {
  if (subscription.is_client_side()) {
    client_.subscriptions().end(subscription, proto::unsubscribes::subscription_expired, reason);
  } else {
    client_.close(disconnects::subscription_expired, "its server-side subscription to " +
                                                         quote(subscription.channel()) +
                                                         " ended: " + std::string{reason});
  }
}

}  // namespace gyre
