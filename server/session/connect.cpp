// The connect command: who the client is, and whether it may connect.

#include <algorithm>
#include <utility>

#include "server/auth/restrictions.hpp"
#include "server/auth/token_verifier.hpp"
#include "server/backend/proxy_registry.hpp"
#include "server/hub/hub.hpp"
#include "server/runtime/log.hpp"
#include "server/session/admission.hpp"
#include "server/session/pacing.hpp"
#include "server/session/session.hpp"
#include "util/version.hpp"

namespace gyre {
namespace {

namespace errors = proto::errors;
namespace disconnects = proto::disconnects;

// What a client says of itself is kept for as long as it is connected.
constexpr std::size_t kMaxAppNameBytes = 64;

proto::Connect as_push(proto::ConnectResult result) {
  return {.client = std::move(result.client),
          .version = std::move(result.version),
          .data = std::move(result.data),
          .subs = std::move(result.subs),
          .expires = result.expires,
          .ttl = result.ttl,
          .ping = result.ping,
          .session = std::move(result.session),
          .time = result.time};
}

// A one-way client gets no replies, so an error has to be said as a disconnect.
proto::Disconnect as_disconnect(const config::Client& config, const proto::Error& error) {
  if (const auto& custom = config.connect_code_to_unidirectional_disconnect; custom.enabled) {
    for (const auto& [code, to] : custom.transforms) {
      if (code == error.code) return {static_cast<std::uint32_t>(to.code), to.reason};
    }
  }
  // By the code alone: a backend words its errors as it likes.
  if (error.code == errors::token_expired.code || error.code == errors::expired.code) {
    return disconnects::connection_expired;
  }
  if (error.code == errors::too_many_requests.code) return disconnects::too_many_requests;
  if (error.code == errors::permission_denied.code) return disconnects::permission_denied;
  return disconnects::internal_server_error;
}

}  // namespace

Async<Verdict> Session::handle(Id id, proto::ConnectRequest& request) {
  if (state_ != State::opened) co_return bad_request("the client is already connected");
  state_ = State::connecting;
  // Set now, since an order that arrives late concerns the connects that had begun before it.
  connected_at_ms_ = loop_.clock().unix_millis();

  if (!request.name.empty() || !request.version.empty()) {
    profile().app_name = request.name.substr(0, kMaxAppNameBytes);
    profile().app_version = request.version.substr(0, kMaxAppNameBytes);
  }
  if (auto emulated = settings().backend.emulated_headers(request.headers); !emulated.empty()) {
    profile().headers.emulated = std::move(emulated);
  }

  co_await MaybeYield{loop_, Work::connect};
  if (closed()) co_return std::nullopt;

  Admission admission{hold_settings()};
  Verdict failure = co_await authenticate(request, admission);
  if (!failure && admission.has_credentials) {
    failure = co_await add_personal_channel(admission);
    if (!failure) failure = add_requested_channels(request, admission);
  }
  if (!failure && !closed()) failure = co_await enrol(admission);
  if (!failure && !closed()) failure = co_await authorize_channels(request, admission);
  if (!failure && !closed()) failure = co_await subscribe_and_welcome(id, request, admission);
  co_return failure;
}

Async<Verdict> Session::authenticate(const proto::ConnectRequest& request, Admission& admission) {
  Verdict failure;
  if (!request.token.empty()) {
    failure = co_await verify_token(request.token, admission);
  } else if (Proxy* proxy = settings().backend.for_connect()) {
    failure = co_await ask_backend(*proxy, request, admission);
  }
  if (failure || closed()) co_return failure;
  if (!admission.has_credentials &&
      (admission.config().allow_anonymous_connect_without_token || admission.config().insecure)) {
    admission.has_credentials = true;
    user_.clear();
  }
  if (!user_.empty()) admission.has_credentials = true;  // From client.user_id_http_header.

  // Before the client gets to evict another.
  if (Verdict ban = check_bans()) co_return ban;
  if (const auto excess = node_.limits.check_user({&config::CommandLimits::connect}, user_)) {
    co_return Failure{errors::too_many_requests, std::string{*excess}};
  }
  if (!node_.limits.has_shared()) co_return std::nullopt;
  auto checking = check_shared_rate({&config::CommandLimits::connect});
  co_return co_await checking;
}

Async<Verdict> Session::verify_token(std::string_view token, Admission& admission) {
  user_.clear();
  auto verifying =
      verify_in_turn(loop_, admission.settings->tokens, &TokenVerifier::verify_connection, token);
  TokenResult<ConnectionClaims> claims = co_await verifying;
  if (!claims) {
    co_return failure_of(claims.error(), disconnects::invalid_token, errors::token_expired);
  }
  if (claims->user.empty() && admission.config().disallow_anonymous_connection_tokens) {
    co_return Failure{disconnects::permission_denied,
                      "the token names no user, and disallow_anonymous_connection_tokens is on"};
  }

  user_ = std::move(claims->user);
  info_ = std::move(claims->info);
  profile().meta = std::move(claims->meta);
  set_token({std::move(claims->jti), claims->iat});
  admission.has_credentials = true;
  if (!admission.config().insecure) admission.expire_at = claims->expire_at;
  for (auto& [channel, grant] : claims->subscriptions) {
    admission.channels[channel] = {Source::connection_token, {std::move(grant)}};
  }
  admission.ignored_channels = std::move(claims->ignored_channels);
  co_return std::nullopt;
}

Async<Verdict> Session::ask_backend(Proxy& proxy, const proto::ConnectRequest& request,
                                    Admission& admission) {
  auto asking = consult(proxy.connect(as_caller(), request));
  ProxyResult<ConnectResponse> decision = co_await asking;
  if (!decision) co_return failure_of(decision.error());
  if (!decision->has_value()) co_return std::nullopt;

  ConnectResponse& answer = **decision;
  if (has_replacement_character(answer.user) ||
      std::ranges::any_of(answer.channels,
                          [](const auto& sub) { return has_replacement_character(sub.first); })) {
    co_return Failure{
        errors::permission_denied,
        "the connect proxy named a user or a channel with U+FFFD or a lone surrogate"};
  }
  user_ = std::move(answer.user);
  info_ = std::move(answer.info);
  if (!answer.meta.empty()) profile().meta = std::move(answer.meta);
  admission.has_credentials = admission.by_backend = true;
  admission.expire_at = answer.expire_at;
  admission.data = std::move(answer.data);
  for (auto& [channel, granted] : answer.channels) {
    if (channel.empty()) continue;
    if (admission.settings->rules.find(channel) == nullptr) {
      co_return Failure{errors::unknown_channel, "the connect proxy named an unknown channel"};
    }
    admission.channels[channel] = {Source::connect_proxy, std::move(granted)};
  }
  co_return std::nullopt;
}

Async<Verdict> Session::enrol(Admission& admission) {
  // Each channel that a one-way client asks for costs a call or a push, so all of them count.
  if (exceeds_channel_limit(admission.channels.size() + admission.undecided.size() +
                            admission.refused.size())) {
    co_return Failure{disconnects::channel_limit, "more subscriptions than client.channel_limit"};
  }
  if (!admission.has_credentials) {
    co_return bad_request(
        settings().backend.for_connect() != nullptr
            ? "the connect proxy answered with no result"
            : "there is no token, and allow_anonymous_connect_without_token is off");
  }
  const auto limit = static_cast<std::size_t>(config().user_connection_limit);
  if (!node_.clients.add(*this, limit)) {
    // This refusal is final, and the user may have hung up a connection that waits to be closed.
    auto closing = paced(loop_, Work::connect, node_.clients.after_earlier_closes(loop_));
    co_await closing;
    if (closed()) co_return std::nullopt;
    if (!node_.clients.add(*this, limit)) {
      co_return Failure{disconnects::connection_limit,
                        "the user is at client.user_connection_limit"};
    }
  }
  if (admission.expire_at != 0 && admission.expire_at < unix_now()) {
    co_return Failure{errors::expired, "the connection's expire_at is in the past"};
  }
  co_return check_bans();  // One that comes later finds this session among the clients.
}

void Session::welcome(Id id, proto::ConnectResult result, std::int64_t expire_at) {
  state_ = State::connected;
  pending_ = false;
  node_.clients.remove_pending();
  meter_.on_connected(known().app_name, known().app_version);
  if (node_.observer != nullptr) node_.observer->on_connect({user_, client_id_});
  result.client = client_id_;
  result.version = version();
  result.session = session_id();
  if (traits_.emulated) result.node = node_.node_id;
  if (config().connect_include_server_time) result.time = loop_.clock().unix_millis();

  const proto::Refresh expiry = set_expiry(expire_at);
  if (settings().backend.for_refresh() == nullptr) {
    result.expires = expiry.expires;
    result.ttl = expiry.ttl;
  }

  if (traits_.pings && keep_alive_.sends_pings()) {
    result.ping = static_cast<std::uint32_t>(config().ping_interval / std::chrono::seconds{1});
    result.pong = keep_alive_.expects_pongs();
    keep_alive_.start();
  }
  loop_.schedule(tick_, loop_.jittered(config().presence_update_interval));
  log::debug("client connected", {{"client", client_id_}, {"user", user_}});

  transport_.on_connected();
  if (dialect() == Dialect::one_way) return push({}, as_push(std::move(result)));
  reply(id, std::move(result));
}

// No close follows the reply: a terminal code would race the client's getting a new token.
void Session::turn_away(const proto::Command& command, const proto::Error& error,
                        std::string_view reason) {
  state_ = State::failed;
  subscriptions_.clear();
  node_.clients.remove(*this);

  const bool one_way = dialect() == Dialect::one_way;
  if (!one_way) send(meter_.encode(dialect(), command, error));
  transport_.on_connect_error(error);
  if (one_way) close(as_disconnect(config(), error), reason);
}

}  // namespace gyre
