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
  OPTION(enabled, "Subscribe each user's connections to the channel `#<user>`.");
  OPTION(personal_channel_namespace, "The namespace of the personal channels.");
  OPTION(single_connection,
         "A user's new connection closes the others. Needs `presence` on the personal channel.")
      .protective();
}

void add_access(const Rows& rows, Client& in) {
  OPTION(allowed_origins,
         "The origins whose pages may connect, besides the server's own, as patterns such as "
         "`https://*.example.com`.")
      .reloads();
  OPTION(allow_anonymous_connect_without_token, "Admit a client without a token, as no user.")
      .reloads();
  OPTION(disallow_anonymous_connection_tokens, "Refuse tokens that name no user.")
      .reloads()
      .protective();
  OPTION(user_id_http_header,
         "A request header that names the user. Only behind a proxy that sets it.");
  OPTION(insecure, "Ask for no token and grant every permission. For development.")
      .risk("lets anyone connect without a token, and subscribe and publish in every channel")
      .reloads();
  OPTION(insecure_skip_token_signature_verify, "Do not check tokens' signatures. For development.")
      .risk("lets anyone forge a token, and so be any user in any channel")
      .reloads();
  add_personal_channel(rows.under("subscribe_to_user_personal_channel").reloading(),
                       in.subscribe_to_user_personal_channel);
  OPTION(connect_include_server_time, "Put the server's time in the connect reply.");
  add_rows(rows.under("connect_code_to_unidirectional_disconnect"),
           in.connect_code_to_unidirectional_disconnect);
}

void add_limits(const Rows& rows, Client& in) {
  OPTION(channel_limit, "Subscriptions of one connection.", kPositiveCount).protective();
  OPTION(connection_limit,
         "Connections on the node. 0: as many as its [descriptors and "
         "memory](limits.md#connections) allow.",
         kCount)
      .reloads()
      .protective();
  OPTION(user_connection_limit, "Connections of one user on the node. 0: no limit.", kCount)
      .protective();
  OPTION(connection_rate_limit, "New connections a second. 0: no limit.", kCount).protective();
  OPTION(pending_connection_limit,
         "Connections yet to send a request, and again those yet to finish `connect`.",
         kPositiveCount)
      .reloads()
      .protective();
  OPTION(concurrency,
         "Commands of one connection in progress at once. 0: one, or up to 128 subscribes to "
         "different channels.",
         {0, 65536});
  OPTION(history_max_publication_limit, "Publications in a client's history reply.", kPositiveCount)
      .protective();
  OPTION(recovery_max_publication_limit, "Publications in one recovery. 0: all that history holds.",
         kCount)
      .protective();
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
         kQueueBytes)
      .reloads();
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

void add_switchable_proxy(const Rows& rows, ClientProxies::SwitchableProxy& in) {
  OPTION(enabled, "Call the backend. Only `connect` and `refresh` have this key.").protective();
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
