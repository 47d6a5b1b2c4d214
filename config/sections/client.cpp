#include "config/sections/client.hpp"

#include <algorithm>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "config/sections/channel.hpp"
#include "config/sections/origin_pattern.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

void add_personal_channel(const Rows& rows, PersonalChannel& in) {
  OPTION(enabled, "Subscribes each authenticated connection to the channel `#<user>`.");
  OPTION(personal_channel_namespace,
         "Puts the personal channels in this namespace, as in `personal:#<user>`.");
  OPTION(single_connection,
         "Closes a user's other connections when a new one comes. It needs `presence` on the "
         "personal channel.")
      .protective();
}

void add_access(const Rows& rows, Client& in) {
  OPTION(allowed_origins,
         "Pages of these origins may connect, besides the server's own. Each is a pattern such as "
         "`https://*.example.com`.")
      .reloads();
  OPTION(
      allow_anonymous_connect_without_token,
      "Admits a client without a token as anonymous, even if `user_id_http_header` names a user.")
      .reloads();
  OPTION(disallow_anonymous_connection_tokens, "Refuses connection tokens that name no user.")
      .reloads()
      .protective();
  OPTION(user_id_http_header,
         "This request header names the user of a client without a token. Use it only behind a "
         "reverse proxy that always overwrites it.");
  OPTION(insecure,
         "Admits clients without a token, and lets them do anything but subscribe to private "
         "channels. Use it only in development.")
      .risk("lets anyone connect without a token, and subscribe and publish in every channel")
      .reloads();
  OPTION(insecure_skip_token_signature_verify,
         "Accepts tokens without checking their signatures. Use it only in development.")
      .risk("lets anyone forge a token, and so be any user in any channel")
      .reloads();
  add_personal_channel(rows.under("subscribe_to_user_personal_channel").reloading(),
                       in.subscribe_to_user_personal_channel);
  OPTION(connect_include_server_time,
         "Puts the server's time, in Unix milliseconds, in the connect reply.");
  add_rows(rows.under("connect_code_to_unidirectional_disconnect"),
           in.connect_code_to_unidirectional_disconnect);
}

void add_limits(const Rows& rows, Client& in) {
  OPTION(channel_limit, "Limits the subscriptions of one connection.", kPositiveCount)
      .if_negative(kMaxCount)
      .protective();
  OPTION(connection_limit,
         "Limits the clients on the node. 0 admits as many as its [descriptors and "
         "memory](limits.md#connections) allow.",
         kCount)
      .if_negative(0)
      .reloads()
      .protective();
  OPTION(user_connection_limit, "Limits one user's connections on each node. 0 means no limit.",
         kCount)
      .if_negative(0)
      .protective();
  OPTION(connection_rate_limit,
         "Limits the node's new client connections per second. 0 means no limit.", kCount)
      .if_negative(0)
      .protective();
  OPTION(pending_connection_limit,
         "Limits the sockets that have yet to send a request, and separately the clients that have "
         "yet to finish `connect`.",
         kPositiveCount)
      .reloads()
      .protective();
  OPTION(concurrency,
         "Limits the commands of one connection that run at once. 0 means one, or up to 128 "
         "subscribes to different channels.",
         {0, 65536});
  OPTION(history_max_publication_limit,
         "Limits the publications in a reply to a client's `history`.", kPositiveCount)
      .if_negative(kMaxCount)
      .protective();
  OPTION(recovery_max_publication_limit,
         "A client that missed more publications than this gets `recovered: false`. 0 allows all "
         "that history holds.",
         kCount)
      .if_negative(0)
      .protective();
}

void add_timers(const Rows& rows, Client& in) {
  OPTION(ping_interval,
         "The server pings each client this often. A negative value turns pings off.", kSignedTime);
  OPTION(pong_timeout,
         "A client has this long to answer a ping. It must be less than `ping_interval`. With a "
         "negative value, no answer is expected.",
         kSignedTime);
  OPTION(stale_close_delay, "A new connection has this long to finish `connect`.", kPositiveTime);
  OPTION(expired_close_delay,
         "A client has this long to refresh an expired connection. The refresh proxy is asked "
         "without this delay.",
         kPositiveTime);
  OPTION(expired_sub_close_delay,
         "A subscription lasts this long past its expiry, and up to `presence_update_interval` "
         "more. Then it ends, or the `sub_refresh` proxy is asked.",
         kPositiveTime);
  OPTION(presence_update_interval,
         "The server renews a connection's presence, and checks its subscriptions' expiry and "
         "positions, this often.",
         kPositiveTime);
  OPTION(channel_position_check_delay,
         "A subscriber's position is checked against history when it has gone unconfirmed for this "
         "long.",
         kPositiveTime);
  OPTION(channel_position_max_time_lag,
         "A publication that arrives this long after it was published counts as a gap for "
         "positioned subscribers. 0 means no limit.",
         kTime);
}

void add_writer(const Rows& rows, Client& in) {
  OPTION(queue_max_size, "A client with more unsent bytes than this is disconnected as slow.",
         kQueueBytes);
  OPTION(total_queue_max_size,
         "Limits the unsent bytes of all clients whose sockets are full. Past it, those furthest "
         "behind are disconnected. The default is 1/8 of `node.memory_limit`, at most 512 MiB.",
         kQueueBytes)
      .reloads();
  OPTION(queue_initial_cap, "A connection's queue has room for this many messages before it grows.",
         {1, 65536});
  OPTION(queue_shrink_delay,
         "A drained queue keeps its extra room for this long. With a negative value, it shrinks at "
         "once.",
         kSignedTime);
  OPTION(max_messages_in_frame,
         "Limits the messages merged into one frame. -1 leaves only the limit of 64 KiB.",
         {-1, kMaxCount});
  OPTION(write_delay,
         "Collects a client's messages for this long before writing, or until there are "
         "`max_messages_in_frame`.",
         kDelay);
  OPTION(write_with_timer,
         "Waits out `write_delay` even if `max_messages_in_frame` messages come sooner.");
}

void add_switchable_proxy(const Rows& rows, ClientProxies::SwitchableProxy& in) {
  OPTION(enabled, "Turns the proxy on. Only `connect` and `refresh` have this key.").protective();
  add_rows(rows, in);
}

void check_origins(const std::vector<std::string>& patterns, const SectionReport& report) {
  const char* key = "allowed_origins";
  for (const std::string& pattern : patterns) {
    const std::string quoted = '"' + pattern + '"';
    if (std::string cause; !compile_origin_pattern(pattern, cause)) {
      report.error(key, (quoted + " is not a pattern: ").append(cause),
                   "escape it with a backslash");
    } else if (const auto remedy = remedy_for_loose_wildcard(pattern)) {
      report.error(key, quoted + " also matches domains that anyone can register", *remedy);
    } else if (regex_matches(R"([A-Z\s"]|/$|^[^{]*,|^[\w.-]+[.:][\w.:-]+$)", pattern)) {
      report.warn(key, quoted + " matches no origin that a browser sends",
                  "write one per item, in lower case, like https://example.com:8443");
    }
  }
}

void check_ping(const Client& client, const SectionReport& report) {
  if (client.pong_timeout < client.ping_interval) return;
  const std::string ping = format_duration(client.ping_interval);
  const std::string pong = format_duration(client.pong_timeout);
  if (report.is_set("pong_timeout")) {
    report.error("pong_timeout", pong + " does not end before the next ping",
                 "set it below client.ping_interval, now " + ping);
  } else {
    report.error("ping_interval", ping + " is not above client.pong_timeout, now " + pong,
                 "raise it, or set client.pong_timeout below it");
  }
}

void check_writer(const Client& client, const SectionReport& report) {
  if (client.total_queue_max_size && *client.total_queue_max_size < client.queue_max_size) {
    report.warn("total_queue_max_size",
                "is below client.queue_max_size, so one slow client is disconnected at this size",
                "raise it to at least " + std::to_string(client.queue_max_size));
  }
  if (client.write_with_timer && client.write_delay == Duration::zero()) {
    report.error("write_with_timer", "has no delay to time",
                 "set client.write_delay, or remove it");
  }
}

void check_personal_channel(const PersonalChannel& personal, const Channel& channel,
                            const SectionReport& report) {
  report.require_enabled(personal.single_connection ||
                         !personal.personal_channel_namespace.empty());
  const std::string& name = personal.personal_channel_namespace;
  const ChannelOptions* options = &channel.without_namespace;
  std::string options_key = "channel.without_namespace";
  if (personal.enabled && !name.empty()) {
    const auto found = std::ranges::find(channel.namespaces, name, &ChannelOptions::name);
    if (found == channel.namespaces.end()) {
      return report.error("personal_channel_namespace",
                          quote_if_short(name) + " is not a namespace",
                          "add it to channel.namespaces");
    }
    options = &*found;
    options_key = item_key("channel.namespaces", name);
  }
  if (personal.enabled && !options->is_stream()) {
    report.error("personal_channel_namespace",
                 "has a subscription_type to which the server cannot subscribe a client",
                 "name a namespace of streams");
  }
  if (personal.single_connection && !options->presence) {
    report.error("single_connection", "finds a user's connections through presence",
                 "set " + options_key + ".presence");
  }
}

}  // namespace

void add_rows(const Rows& rows, Client& in) {
  add_access(rows, in);
  add_limits(rows, in);
  add_timers(rows, in);
  add_writer(rows, in);
  add_rows(rows.under("token"), in.token);
  add_rows(rows.under("subscription_token"), in.subscription_token);
  add_switchable_proxy(rows.under("proxy.connect"), in.proxy.connect);
  add_switchable_proxy(rows.under("proxy.refresh"), in.proxy.refresh);
  add_rows(rows.under("rate_limit"), in.rate_limit);
}

void validate(const Client& client, const Channel& channel, const SectionReport& report) {
  check_origins(client.allowed_origins, report);
  validate(client.connect_code_to_unidirectional_disconnect,
           report.under("connect_code_to_unidirectional_disconnect"));
  check_ping(client, report);
  check_writer(client, report);
  if (!client.user_id_http_header.empty() && !is_header_name(client.user_id_http_header)) {
    report.error("user_id_http_header", "is not a header's name", "write it like X-User-Id");
  }
  check_personal_channel(client.subscribe_to_user_personal_channel, channel,
                         report.under("subscribe_to_user_personal_channel"));
  validate(client.subscription_token, report.under("subscription_token"));
  const char* not_called = "the backend would never be called";
  report.under("proxy.connect").require_enabled(!client.proxy.connect.endpoint.empty(), not_called);
  report.under("proxy.refresh").require_enabled(!client.proxy.refresh.endpoint.empty(), not_called);
  validate(client.rate_limit, channel, report.under("rate_limit"));
}

}  // namespace gyre::config
