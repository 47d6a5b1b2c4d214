#include "config/rate_limits.hpp"
#include "config/schema/rows.hpp"

namespace gyre::config {
namespace {

void add_transform(const Rows& rows, CodeTransform<ToDisconnect>& in) {
  OPTION(code, "The error's code.", kErrorOrDisconnectCode);
  OPTION(to.code, "The disconnect's code.", {3000, 4999});
  OPTION(to.reason, "Its reason: ASCII, at most 123 bytes.");
}

void add_token(const Rows& rows, Token& in) {
  OPTION(hmac_secret_key, "The secret for HS256, HS384 and HS512 tokens.").secret =
      Secret::hmac_key;
  OPTION(hmac_previous_secret_key, "A second secret, accepted while the first replaces it.")
      .secret = Secret::hmac_key;
  OPTION(hmac_previous_secret_key_valid_until,
         "When the second secret stops working, in Unix seconds. 0: never.",
         {0, std::numeric_limits<std::int64_t>::max()});
  OPTION(rsa_public_key, "The PEM key for RS256, RS384, RS512, PS256, PS384 and PS512 tokens.");
  OPTION(ecdsa_public_key, "The PEM key for ES256, ES384 and ES512 tokens.");
  OPTION(jwks_public_endpoint,
         "The URL of a JSON Web Key Set, used in place of the keys above. It needs an audience or "
         "an issuer.")
      .secret = Secret::in_url;
  OPTION(audience, "A value that the `aud` claim must hold.");
  OPTION(audience_regex, "A pattern that a value of the `aud` claim must match.");
  OPTION(issuer, "The value that the `iss` claim must have.");
  OPTION(issuer_regex, "A pattern that the `iss` claim must match.");
  OPTION(user_id_claim, "The claim that names the user. Empty: `sub`.");
  OPTION(insecure_allow_any_audience,
         "With no audience or issuer set, accept tokens that were issued for any application.")
      .risk = "lets in tokens that the same keys signed for another application or tenant";
  OPTION(insecure_skip_jwks_endpoint_safety_check,
         "Allow a key set URL template that a token could steer to any address.")
      .risk = "may let a forged token choose where its own key is fetched from";
}

void add_subscription_token(const Rows& rows, SubscriptionToken& in) {
  OPTION(enabled, "Verify subscription tokens by this section, not by `client.token`.");
  add_token(rows, in);
}

void add_access(const Rows& rows, Client& in) {
  OPTION(allowed_origins,
         "The origins whose pages may connect, besides the server's own, as patterns such as "
         "`https://*.example.com`.");
  OPTION(allow_anonymous_connect_without_token, "Admit a client without a token, as no user.");
  OPTION(disallow_anonymous_connection_tokens, "Refuse tokens that name no user.");
  OPTION(user_id_http_header,
         "A request header that names the user. Only behind a proxy that sets it.");
  OPTION(insecure, "Ask for no token and grant every permission. For development.").risk =
      "lets anyone connect without a token, and subscribe and publish in every channel";
  OPTION(insecure_skip_token_signature_verify, "Do not check tokens' signatures. For development.")
      .risk = "lets anyone forge a token, and so be any user in any channel";
  OPTION(subscribe_to_user_personal_channel.enabled,
         "Subscribe each user's connections to the channel `#<user>`.");
  OPTION(subscribe_to_user_personal_channel.personal_channel_namespace,
         "The namespace of the personal channels.");
  OPTION(subscribe_to_user_personal_channel.single_connection,
         "A user's new connection closes the others. Needs `presence` on the personal channel.");
  OPTION(connect_include_server_time, "Put the server's time in the connect reply.");
  OPTION(connect_code_to_unidirectional_disconnect.enabled,
         "Choose the disconnect that a connect error becomes on a one-way transport.");
  rows.add("connect_code_to_unidirectional_disconnect.transforms",
           records(in.connect_code_to_unidirectional_disconnect.transforms, add_transform),
           "An item for each such error.");
}

void add_limits(const Rows& rows, Client& in) {
  OPTION(channel_limit, "Subscriptions of one connection.", kPositiveCount);
  OPTION(connection_limit,
         "Connections on the node. 0: as many as its [descriptors and "
         "memory](limits.md#connections) allow.",
         kCount);
  OPTION(user_connection_limit, "Connections of one user on the node. 0: no limit.", kCount);
  OPTION(connection_rate_limit, "New connections a second. 0: no limit.", kCount);
  OPTION(pending_connection_limit,
         "Connections yet to send a request, and again those yet to finish `connect`.",
         kPositiveCount);
  OPTION(concurrency,
         "Commands of one connection in progress at once. 0: one, or up to 128 subscribes to "
         "different channels.",
         {0, 65536});
  OPTION(history_max_publication_limit, "Publications in a client's history reply.",
         kPositiveCount);
  OPTION(recovery_max_publication_limit, "Publications in one recovery.", kPositiveCount);
}

void add_timers(const Rows& rows, Client& in) {
  OPTION(ping_interval, "The time between pings. Negative: no pings.", kSignedTime);
  OPTION(pong_timeout,
         "How long a pong may take; less than `ping_interval`. Negative: none is expected.",
         kSignedTime);
  OPTION(stale_close_delay, "How long a new connection has to authenticate.", kPositiveTime);
  OPTION(expired_close_delay, "How long an expired connection has to refresh.", kPositiveTime);
  OPTION(expired_sub_close_delay, "How long an expired subscription has to refresh.",
         kPositiveTime);
  OPTION(presence_update_interval,
         "How often a connection's presence, subscription expiry and positions are looked at.",
         kPositiveTime);
  OPTION(channel_position_check_delay, "The least time between two checks of a position.",
         kPositiveTime);
  OPTION(channel_position_max_time_lag,
         "A publication later than this costs its subscribers their position. 0: no limit.", kTime);
}

void add_writer(const Rows& rows, Client& in) {
  OPTION(queue_max_size, "Unsent bytes past which a client is disconnected as slow.", kQueueBytes);
  OPTION(total_queue_max_size,
         "Unsent bytes of all clients whose sockets are full, past which the furthest behind are "
         "disconnected. Empty: 1/8 of `node.memory_limit`, at most 512 MiB.",
         kQueueBytes);
  OPTION(queue_initial_cap, "The messages a connection's queue has room for before it grows.",
         {1, 65536});
  OPTION(queue_shrink_delay,
         "How long a drained queue keeps the room it grew. Negative: it shrinks at once.",
         kSignedTime);
  OPTION(max_messages_in_frame, "Messages merged into one frame. -1: all that are queued.",
         {-1, kMaxCount});
  OPTION(write_delay, "Collect messages this long before a write, unless a frame is already full.",
         kDelay);
  OPTION(write_with_timer, "With `write_delay`: the first queued message starts a flush timer.");
}

void add_switched_proxy(const Rows& rows, ClientProxies::Switched& in) {
  OPTION(enabled, "Call the backend. Only `connect` and `refresh` have this key.");
  add_proxy(rows, in);
}

void add_bucket(const Rows& rows, Bucket& in) {
  OPTION(rate, "Operations in each interval. They may all come at once.", kPositiveCount);
  OPTION(interval, "The interval.", kPositiveTime);
}

void add_limit(const Rows& rows, Limit& in) {
  OPTION(enabled, "Apply this limit.");
  rows.add("buckets", records(in.buckets, add_bucket), "An operation needs a token from each.");
}

void add_namespace_override(const Rows& rows, OperationLimit::Override& in) {
  rows.add("namespace_name", &in.name, "One of `channel.namespaces`.");
  add_limit(rows, in);
}

void add_method_override(const Rows& rows, OperationLimit::Override& in) {
  rows.add("method", &in.name, "The method's full name.");
  add_limit(rows, in);
}

void add_command_limits(const Rows& rows, CommandLimits& in) {
  add_limit(rows.under("default"), in.fallback);
  add_limit(rows.under("refresh"), in.refresh);
  for (const auto& [name, member] : kChannelOperations) {
    add_limit(rows.under(name), in.*member);
    rows.under(name).add(
        "namespace_overrides", records((in.*member).overrides, add_namespace_override),
        "Other buckets for the channels of a namespace. With none, `default` applies.");
  }
  add_limit(rows.under("rpc"), in.rpc);
  rows.add("rpc.method_overrides", records(in.rpc.overrides, add_method_override),
           "Other buckets for a method. Or `method_override`: the same, as a map by method.");
}

void add_rate_limit(const Rows& rows, RateLimit& in) {
  OPTION(client_command.enabled, "Limit the commands of each connection.");
  OPTION(user_command.enabled, "Limit the commands of each user on the node, unless anonymous.");
  OPTION(redis_user_command.enabled, "The same across all nodes, counted in Redis.");
  OPTION(redis_user_command.redis.reuse_from_engine,
         "Count in the Redis of `engine`. Otherwise `redis` has the keys of a [Redis](#redis).");
  OPTION(client_error.enabled, "Close a connection that causes too many error replies.");
  add_limit(rows.under("client_command.total"), in.client_command.total);
  add_command_limits(rows.under("client_command"), in.client_command);
  add_limit(rows.under("user_command.total"), in.user_command.total);
  add_command_limits(rows.under("user_command"), in.user_command);
  add_limit(rows.under("user_command.connect"), in.user_command.connect);
  add_command_limits(rows.under("redis_user_command"), in.redis_user_command);
  add_limit(rows.under("redis_user_command.connect"), in.redis_user_command.connect);
  add_redis(rows.under("redis_user_command.redis"), in.redis_user_command.redis);
  add_limit(rows.under("client_error.total"), in.client_error.total);
}

}  // namespace

void add_client(const Rows& rows, Client& in) {
  add_access(rows, in);
  add_limits(rows, in);
  add_timers(rows, in);
  add_writer(rows, in);
  add_token(rows.under("token"), in.token);
  add_subscription_token(rows.under("subscription_token"), in.subscription_token);
  add_switched_proxy(rows.under("proxy.connect"), in.proxy.connect);
  add_switched_proxy(rows.under("proxy.refresh"), in.proxy.refresh);
  add_rate_limit(rows.under("rate_limit"), in.rate_limit);
}

}  // namespace gyre::config
