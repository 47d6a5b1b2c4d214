#include "config/options.hpp"

#include <algorithm>
#include <cctype>
#include <limits>

#include "config/text.hpp"

namespace gyre::config {
namespace {

constexpr std::int64_t kGiB = std::int64_t{1} << 30;
constexpr std::int64_t kMaxCount = std::numeric_limits<std::int32_t>::max();
// Far beyond any use, yet a clock's reading plus two of these cannot overflow.
constexpr std::int64_t kCentury = Duration{std::chrono::hours{24 * 365 * 100}}.count();
constexpr std::int64_t kHour = Duration{std::chrono::hours{1}}.count();

constexpr Range kCount{0, kMaxCount};
constexpr Range kPositiveCount{1, kMaxCount};
constexpr Range kPort{0, 65535};
constexpr Range kErrorOrDisconnectCode{100, 4999};
constexpr Range kMessageBytes{1, kGiB};
constexpr Range kQueueBytes{1, 1024 * kGiB};
constexpr Range kTime{0, kCentury};
constexpr Range kPositiveTime{1, kCentury};
constexpr Range kSignedTime{-kCentury, kCentury};
constexpr Range kDelay{0, kHour};

template <class Enum>
Choice choice(Enum* member, std::vector<std::string> names, bool lenient = false) {
  return {std::move(names), [member] { return static_cast<std::size_t>(*member); },
          [member](std::size_t index) { *member = static_cast<Enum>(index); }, lenient};
}

Choice member_of(LogLevel* member) {
  return choice(member, {"trace", "debug", "info", "warn", "error", "fatal", "none"}, true);
}
Choice member_of(RecoveryMode* member) { return choice(member, {"stream", "cache"}); }
Choice member_of(DataFormat* member) {
  return choice(member, {"", "json", "json_object", "binary"});
}
Choice member_of(ApiErrorMode* member) { return choice(member, {"", "transport"}); }
template <class To>
Records member_of(std::vector<CodeTransform<To>>* member);
template <class Plain>
Plain* member_of(Plain* member) {
  return member;
}

/// Appends the rows of one section.
struct Rows {
  Options& options;
  std::string prefix;

  void add(const char* name, Option::Member member, const char* meaning, Range range = {}) const {
    options.push_back({prefix + name, std::move(member), meaning, range});
  }
};

// A row's key is spelled by its member, so the two cannot drift apart.
#define OPTION(member, ...) rows.add(#member, member_of(&in.member), __VA_ARGS__)

void add_transform(const Rows& rows, CodeTransform<ToDisconnect>& in) {
  OPTION(code, "The error's code.", kErrorOrDisconnectCode);
  OPTION(to.code, "The disconnect's code.", {3000, 4999});
  OPTION(to.reason, "Its reason: ASCII, at most 123 bytes.");
}

void add_transform(const Rows& rows, CodeTransform<ToHttpResponse>& in) {
  OPTION(code, "The error's or the disconnect's code.", kErrorOrDisconnectCode);
  OPTION(to.status_code, "The response's status.", {200, 599});
  OPTION(to.body, "Its body. Empty: the text of the code.");
}

template <class To>
Records member_of(std::vector<CodeTransform<To>>* member) {
  return {[member] { return member->size(); },
          [member](std::size_t count) { member->assign(count, {}); },
          [member](std::size_t index, const std::string& prefix) {
            Options options;
            add_transform({options, prefix}, (*member)[index]);
            return options;
          }};
}

void add_listeners(const Rows& rows, HttpServer& in) {
  OPTION(address, "The address to listen on. Empty: every interface.");
  OPTION(port, "The port to listen on. 0, by flag or variable: any free port.", kPort);
  OPTION(internal_address,
         "The address for the server API and the health check. Empty: `address`.");
  OPTION(internal_port, "The port for them. Empty: `port`. 0: any free port.", kPort);
  OPTION(tls_external, "Keep `tls` off the internal listener.");
}

void add_tls(const Rows& rows, Tls& in) {
  OPTION(enabled, "Speak TLS. Without it the other keys are not looked at.");
  OPTION(cert_pem, "The certificate chain.");
  OPTION(key_pem, "Its private key.");
  OPTION(client_ca_pem, "Demand a client certificate signed by one of these.");
  OPTION(server_ca_pem, "No effect on a listener.");
  OPTION(server_name, "No effect on a listener.");
  OPTION(insecure_skip_verify, "No effect on a listener.");
}

void add_process(const Rows& rows, Config& in) {
  OPTION(log.level, "The least important lines that are logged.");
  OPTION(log.file,
         "Append JSON lines to this file. Empty: text on a terminal, else JSON on standard error.");
  OPTION(node.name, "The node's name in the API's `info`. Empty: `<hostname>_<port>`.");
  OPTION(node.threads, "Event loops. 0: one for each CPU that the process may use.", {0, 1024});
  OPTION(shutdown.timeout, "How long a graceful stop may take.", kPositiveTime);
  OPTION(pid_file, "A file that holds the process id while the server runs.");
}

void add_token(const Rows& rows, Token& in) {
  OPTION(hmac_secret_key, "The secret for HS256, HS384 and HS512 tokens.");
  OPTION(hmac_previous_secret_key, "A second secret, accepted while the first replaces it.");
  OPTION(hmac_previous_secret_key_valid_until,
         "When the second secret stops working, in Unix seconds. 0: never.",
         {0, std::numeric_limits<std::int64_t>::max()});
  OPTION(rsa_public_key, "The PEM key for RS256, RS384 and RS512 tokens.");
  OPTION(ecdsa_public_key, "The PEM key for ES256, ES384 and ES512 tokens.");
  OPTION(jwks_public_endpoint, "The URL of a JSON Web Key Set, used in place of the keys above.");
  OPTION(audience, "A value that the `aud` claim must hold.");
  OPTION(audience_regex, "A pattern that a value of the `aud` claim must match.");
  OPTION(issuer, "The value that the `iss` claim must have.");
  OPTION(issuer_regex, "A pattern that the `iss` claim must match.");
  OPTION(user_id_claim, "The claim that names the user. Empty: `sub`.");
  OPTION(insecure_skip_jwks_endpoint_safety_check,
         "Allow a key set URL template that a token could steer to any address.");
}

void add_access(const Rows& rows, Client& in) {
  OPTION(allowed_origins,
         "Patterns for a browser's `Origin` header, such as `https://*.example.com`. Empty: only "
         "requests without that header pass.");
  OPTION(allow_anonymous_connect_without_token, "Admit a client without a token, as no user.");
  OPTION(disallow_anonymous_connection_tokens, "Refuse tokens that name no user.");
  OPTION(user_id_http_header,
         "A request header that names the user. Only behind a proxy that sets it.");
  OPTION(insecure, "Ask for no token and grant every permission. For development.");
  OPTION(insecure_skip_token_signature_verify, "Do not check tokens' signatures. For development.");
  OPTION(subscribe_to_user_personal_channel.enabled,
         "Subscribe each user's connections to the channel `#<user>`.");
  OPTION(subscribe_to_user_personal_channel.personal_channel_namespace,
         "The namespace of the personal channels.");
  OPTION(subscribe_to_user_personal_channel.single_connection,
         "A user's new connection closes the others. Needs `presence` on the personal channel.");
  OPTION(connect_include_server_time, "Put the server's time in the connect reply.");
  OPTION(connect_code_to_unidirectional_disconnect.enabled,
         "Choose the disconnect that a connect error becomes on a one-way transport.");
  OPTION(connect_code_to_unidirectional_disconnect.transforms, "An item for each such error.");
}

void add_limits(const Rows& rows, Client& in) {
  OPTION(channel_limit, "Subscriptions of one connection.", kPositiveCount);
  OPTION(connection_limit, "Connections on the node. 0: no limit.", kCount);
  OPTION(user_connection_limit, "Connections of one user on the node. 0: no limit.", kCount);
  OPTION(connection_rate_limit, "New connections a second. 0: no limit.", kCount);
  OPTION(concurrency, "Commands of one connection in progress at once. 0: one.", {0, 65536});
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
  OPTION(queue_initial_cap, "The messages a connection's queue has room for before it grows.",
         {1, 65536});
  OPTION(queue_shrink_delay,
         "How long a drained queue keeps the room it grew. Negative: it shrinks at once.",
         kSignedTime);
  OPTION(max_messages_in_frame, "Messages merged into one frame. -1: all that are queued.",
         {-1, kMaxCount});
  OPTION(write_delay, "Collect messages this long before a write, unless a frame is full.", kDelay);
  OPTION(write_with_timer, "With `write_delay`: the first queued message starts a flush timer.");
}

void add_channel(const Rows& rows, Channel& in) {
  OPTION(history_meta_ttl, "How long an unused stream keeps its offset and epoch. Whole seconds.",
         kPositiveTime);
  OPTION(publication_data_format, "For channels whose options do not set it.");
  OPTION(max_length, "Bytes in the name of a channel that a client subscribes to.", kPositiveCount);
  OPTION(private_prefix, "Starts the name of a channel that needs a subscription token.");
  OPTION(namespace_boundary, "Ends the namespace in a channel's name.");
  OPTION(user_boundary, "Starts the list of users in a channel's name.");
  OPTION(user_separator, "Separates the users in that list.");
}

void add_streams(const Rows& rows, ChannelOptions& in) {
  OPTION(presence, "Keep track of who is subscribed.");
  OPTION(join_leave, "Announce joins and leaves to subscribers that ask for them.");
  OPTION(force_push_join_leave, "Announce them to every subscriber.");
  OPTION(history_size, "Publications kept per channel. Needs `history_ttl`.", kCount);
  OPTION(history_ttl, "How long they are kept. Whole seconds. Needs `history_size`.", kTime);
  OPTION(history_meta_ttl, "Replaces `channel.history_meta_ttl`.", kTime);
  OPTION(force_positioning, "Tell every subscriber when it has missed a publication.");
  OPTION(allow_positioning, "The same, for subscribers that ask.");
  OPTION(force_recovery, "Send every returning subscriber what it missed. Needs history.");
  OPTION(allow_recovery, "The same, for subscribers that ask.");
  OPTION(force_recovery_mode, "Recover all that was missed, or only the latest publication.");
  OPTION(auto_cache_recover, "In cache mode, send the latest publication on every subscribe.");
  OPTION(allowed_delta_types, "Delta encodings that subscribers may ask for. There is `fossil`.");
  OPTION(delta_publish, "Treat every publication as published with `delta`.");
  OPTION(allow_tags_filter, "Subscribers may filter publications by their tags.");
  OPTION(allow_channel_compaction, "JSON subscribers may ask for a number in place of the name.");
  OPTION(publication_data_format, "What a publication's data must be. Empty: not empty.");
  OPTION(client_publish_debounce_interval, "Tells clients to merge publishes this close together.",
         kDelay);
}

void add_permissions(const Rows& rows, ChannelOptions& in) {
  OPTION(allow_subscribe_for_client, "Any user may subscribe without a subscription token.");
  OPTION(allow_subscribe_for_anonymous, "Extends that to anonymous clients.");
  OPTION(allow_publish_for_client, "Any user may publish.");
  OPTION(allow_publish_for_subscriber, "Subscribed users may publish.");
  OPTION(allow_publish_for_anonymous, "Extends those two to anonymous clients.");
  OPTION(allow_history_for_client, "Any user may read history.");
  OPTION(allow_history_for_subscriber, "Subscribed users may read history.");
  OPTION(allow_history_for_anonymous, "Extends those two to anonymous clients.");
  OPTION(allow_presence_for_client, "Any user may read presence.");
  OPTION(allow_presence_for_subscriber, "Subscribed users may read presence.");
  OPTION(allow_presence_for_anonymous, "Extends those two to anonymous clients.");
  OPTION(allow_user_limited_channels, "A channel such as `room#1,2` admits the users it lists.");
  OPTION(channel_regex, "A pattern that the name, after the namespace, must match.");
}

void add_delivery(const Rows& rows, ChannelOptions& in) {
  OPTION(medium_queue, "Queue publications ahead of the fan-out, so publishers do not wait.");
  OPTION(medium_queue_max_size,
         "Bytes in that queue past which publications are dropped; positioned subscribers are "
         "told.",
         kQueueBytes);
  OPTION(broadcast_delay,
         "Broadcast only the newest publication, once in this time. Implies `medium_queue`; rules "
         "out positioning and recovery.",
         kDelay);
  OPTION(keep_latest_publication, "Remember the last publication, so deltas need no history.");
  OPTION(shared_position_sync, "Check the position once per channel, not once per subscriber.");
  OPTION(batch_max_size, "Hold a connection's messages from the channel until there are this many.",
         kCount);
  OPTION(batch_max_delay, "Hold them at most this long.", kDelay);
  OPTION(batch_flush_latest, "Send only a batch's newest publication. Rules out deltas.");
}

void add_websocket_options(const Rows& rows, WebSocketOptions& in) {
  OPTION(handler_prefix, "Its path.");
  OPTION(message_size_limit, "Bytes in a message from a client, as sent.", kMessageBytes);
  OPTION(write_timeout, "How long a write may go without progress.", kPositiveTime);
  OPTION(compression, "Accept `permessage-deflate`.");
  OPTION(compression_level,
         "1 is fastest, 9 smallest. -1: zlib's default. -2: Huffman coding only.", {-2, 9});
  OPTION(compression_min_size, "Only messages of more bytes than this are compressed.", kCount);
  OPTION(decompressed_message_size_limit,
         "Bytes in a message from a client, inflated. 0: ten times `message_size_limit`.",
         {0, kGiB});
}

void add_websocket(const Rows& rows, WebSocket& in) {
  OPTION(disabled, "Turn the endpoint off.");
  add_websocket_options(rows, in);
}

void add_uni_websocket(const Rows& rows, UniWebSocket& in) {
  OPTION(enabled, "Turn the endpoint on.");
  add_websocket_options(rows, in);
  OPTION(join_push_messages, "Merge waiting pushes into one message, a line each.");
  OPTION(disable_disconnect_push, "Send no `disconnect` push before closing.");
  OPTION(disable_closing_handshake, "Close the socket without a close frame.");
}

void add_stream(const Rows& rows, HttpStream& in) {
  OPTION(enabled, "Turn the endpoint on.");
  OPTION(handler_prefix, "Its path.");
  OPTION(max_request_body_size, "Bytes in the body of the opening request.", kMessageBytes);
}

void add_uni_stream(const Rows& rows, HttpStream& in) {
  add_stream(rows, in);
  OPTION(connect_code_to_http_response.enabled,
         "Answer a failed connect with an HTTP status, not a `disconnect` push.");
  OPTION(connect_code_to_http_response.transforms,
         "The response for each code. Any other gets 500.");
}

void add_endpoints(const Rows& rows, Config& in) {
  OPTION(rpc.ping.enabled, "Answer one RPC method with an empty result, to measure latency.");
  OPTION(rpc.ping.method, "That method's name.");
  OPTION(emulation.handler_prefix,
         "The path to which `sse` and `http_stream` clients post commands.");
  OPTION(emulation.max_request_body_size, "Bytes in such a request's body.", kMessageBytes);
  OPTION(init.enabled, "Turn on an endpoint that answers `{}`, for opening a connection early.");
  OPTION(init.handler_prefix, "Its path.");
  OPTION(http_api.disabled, "Turn the server API off.");
  OPTION(http_api.handler_prefix, "Its path.");
  OPTION(http_api.key, "The key that callers present. Empty: every call is refused.");
  OPTION(http_api.insecure, "Ask for no key.");
  OPTION(http_api.external, "Serve it beside the clients, not on the internal listener.");
  OPTION(http_api.error_mode, "`transport` reports a failed call by its HTTP status.");
  OPTION(http_api.max_request_body_size, "Bytes in a request's body.", kMessageBytes);
  OPTION(health.enabled, "Turn the health endpoint on.");
  OPTION(health.handler_prefix, "Its path.");
}

void add_token_switch(const Rows& rows, SubscriptionToken& in) {
  OPTION(enabled, "Verify subscription tokens by this section, not by `client.token`.");
}

#undef OPTION

void add_channel_options(const Rows& rows, ChannelOptions& in) {
  add_streams(rows, in);
  add_permissions(rows, in);
  add_delivery(rows, in);
}

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

}  // namespace

Options options_of(Config& config) {
  Options options;
  add_process({options, ""}, config);
  add_listeners({options, "http_server."}, config.http_server);
  add_tls({options, "http_server.tls."}, config.http_server.tls);
  add_tls({options, "http_server.internal_tls."}, config.http_server.internal_tls);
  add_access({options, "client."}, config.client);
  add_limits({options, "client."}, config.client);
  add_timers({options, "client."}, config.client);
  add_writer({options, "client."}, config.client);
  add_token({options, "client.token."}, config.client.token);
  add_token_switch({options, "client.subscription_token."}, config.client.subscription_token);
  add_token({options, "client.subscription_token."}, config.client.subscription_token);
  add_channel({options, "channel."}, config.channel);
  add_channel_options({options, "channel.without_namespace."}, config.channel.without_namespace);
  add_websocket({options, "websocket."}, config.websocket);
  add_uni_websocket({options, "uni_websocket."}, config.uni_websocket);
  add_stream({options, "sse."}, config.sse);
  add_stream({options, "http_stream."}, config.http_stream);
  add_uni_stream({options, "uni_sse."}, config.uni_sse);
  add_uni_stream({options, "uni_http_stream."}, config.uni_http_stream);
  add_endpoints({options, ""}, config);
  return options;
}

Options options_of(ChannelOptions& options, const std::string& prefix) {
  Options bound;
  add_channel_options({bound, prefix}, options);
  return bound;
}

const Option* find_option(const Options& options, std::string_view key) {
  const auto found = std::ranges::find(options, key, &Option::key);
  return found == options.end() ? nullptr : &*found;
}

std::string item_key(std::string_view list, std::string_view name) {
  return std::string{list}.append("[").append(name).append("]");
}

std::string variable_of(std::string_view key) {
  std::string name;
  for (const unsigned char c : key) {
    if (c != ']') name += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
  }
  return name;
}

std::string nearest_key(const Options& options, std::string_view unknown) {
  constexpr std::size_t kLongestKey = 200;
  constexpr std::size_t kTypo = 3;
  if (unknown.size() > kLongestKey) return "";
  const std::string spelled = variable_of(unknown);
  std::string nearest;
  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (const Option& option : options) {
    const std::string candidate = variable_of(option.key);
    const std::size_t distance = edit_distance(spelled, candidate);
    // A right name in the wrong section is as common as a slip of the finger.
    const bool misplaced =
        last_part(option.key) == last_part(unknown) || candidate.ends_with('_' + spelled);
    if ((distance <= kTypo || misplaced) && distance < least) {
      least = distance;
      nearest = option.key;
    }
  }
  return nearest;
}

}  // namespace gyre::config
