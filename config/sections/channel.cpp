#include "config/sections/channel.hpp"

#include <initializer_list>
#include <string_view>
#include <utility>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

constexpr Duration kZero{};

Choice data_format_choice(DataFormat* member) {
  using enum DataFormat;
  return choice(member,
                {{"", unset}, {"json", json}, {"json_object", json_object}, {"binary", binary}});
}

void add_keyed(const Rows& rows, ChannelOptions& in) {
  using enum SubscriptionType;
  rows.add("subscription_type",
           choice(&in.subscription_type, {{"stream", stream},
                                          {"map", map},
                                          {"map_clients", map_clients},
                                          {"map_users", map_users},
                                          {"shared_poll", shared_poll}}),
           "Channels carry a stream of publications, or [keys and values](maps.md). A change "
           "needs a restart.")
      .protective();
  add_rows(rows.under("map"), in.map);
  add_rows(rows.under("shared_poll"), in.shared_poll);
  OPTION(map_clients_presence_channel_prefix,
         "Lists each channel's connections in the map that has this before the channel's name. It "
         "must name a `map_clients` namespace.");
  OPTION(map_users_presence_channel_prefix,
         "Lists each channel's users likewise. It must name a `map_users` namespace.");
}

void add_streams(const Rows& rows, ChannelOptions& in) {
  OPTION(presence, "Keeps a list of each channel's subscribers.");
  OPTION(join_leave,
         "Announces joins and leaves to subscribers that ask for them and may read presence.");
  OPTION(force_push_join_leave, "With `join_leave`, announces them to every subscriber.");
  OPTION(history_size,
         "Each channel keeps this many of its newest publications. It needs `history_ttl`.",
         kCount);
  OPTION(history_ttl,
         "A channel's whole history is dropped this long after its last publish. It takes whole "
         "seconds, and needs `history_size`.",
         kTime);
  OPTION(history_meta_ttl, "Overrides `channel.history_meta_ttl`, unless it is 0.", kTime);
  OPTION(idempotent_result_ttl,
         "A repeated `idempotency_key` publishes nothing for this long after its first use. It "
         "takes whole seconds.",
         kPositiveTime);
  OPTION(force_positioning,
         "Checks each subscriber's offset against history, and ends a subscription that has missed "
         "a publication.");
  OPTION(allow_positioning,
         "Lets subscribers ask for positioning. Those that may read history always can.");
  OPTION(force_recovery,
         "Sends every returning subscriber what it missed, if history still has it.");
  OPTION(allow_recovery,
         "Lets subscribers ask for recovery. Those that may read history always can.");
  rows.add("force_recovery_mode",
           choice(&in.force_recovery_mode,
                  {{"stream", RecoveryMode::stream}, {"cache", RecoveryMode::cache}}),
           "`stream` recovers every missed publication, and `cache` only the newest.");
  OPTION(auto_cache_recover,
         "Sends the newest publication on a first subscribe too. It needs `force_recovery` in "
         "`cache` mode.");
  OPTION(allowed_delta_types,
         "Subscribers may ask for these delta encodings. Only `fossil` exists.");
  OPTION(delta_publish, "Treats every publish as if it had `delta: true`.");
  OPTION(allow_tags_filter, "Lets subscribers filter publications by their tags.");
  OPTION(allow_channel_compaction,
         "Lets JSON subscribers ask for a number in place of the channel's name in pushes.");
  OPTION(allow_wildcards,
         "Makes a name that ends in `*` a [pattern](channels.md#patterns), which follows all "
         "channels with that prefix.");
  OPTION(skip_sender, "A connection does not receive what it has published itself.");
  rows.add("publication_data_format", data_format_choice(&in.publication_data_format),
           "Publications must have this format. By default `channel.publication_data_format` "
           "applies.")
      .protective();
  OPTION(client_publish_debounce_interval,
         "Asks SDKs to publish to a channel at most once in this time, with the newest data.",
         kDelay);
}

void add_permissions(const Rows& rows, ChannelOptions& in) {
  OPTION(allow_subscribe_for_client,
         "Lets any authenticated user subscribe without a token, except to private and "
         "user-limited channels and patterns.");
  OPTION(allow_subscribe_for_anonymous,
         "Extends `allow_subscribe_for_client` to anonymous clients.");
  OPTION(allow_publish_for_client, "Lets any authenticated user publish.");
  OPTION(allow_publish_for_subscriber, "Lets authenticated subscribers publish.");
  OPTION(allow_publish_for_anonymous,
         "Extends the other `allow_publish_*` options to anonymous clients.");
  OPTION(allow_history_for_client, "Lets any authenticated user read history.");
  OPTION(allow_history_for_subscriber, "Lets authenticated subscribers read history.");
  OPTION(allow_history_for_anonymous,
         "Extends the other `allow_history_*` options to anonymous clients.");
  OPTION(allow_presence_for_client, "Lets any authenticated user read presence.");
  OPTION(allow_presence_for_subscriber, "Lets authenticated subscribers read presence.");
  OPTION(allow_presence_for_anonymous,
         "Extends the other `allow_presence_*` options to anonymous clients.");
  OPTION(allow_user_limited_channels,
         "Reserves a channel such as `room#1,2` for the users that it lists, who need no token.")
      .protective();
  OPTION(channel_regex,
         "Clients may use only names whose part after the namespace contains a match of this RE2 "
         "expression. By default they may use any ASCII name.")
      .protective();
}

void add_proxy_switches(const Rows& rows, ChannelOptions& in) {
  OPTION(subscribe_proxy_enabled,
         "Lets the backend decide a subscribe that has no token, except to private and "
         "user-limited channels.");
  OPTION(subscribe_proxy_name,
         "Names an item of `proxies`. `default` means `channel.proxy.subscribe`.");
  OPTION(publish_proxy_enabled,
         "Lets the backend decide each client's publish, in place of `allow_publish_*`.");
  OPTION(publish_proxy_name,
         "Names an item of `proxies`. `default` means `channel.proxy.publish`.");
  OPTION(sub_refresh_proxy_enabled,
         "Asks the backend, not the client, to extend an expired subscription.");
  OPTION(sub_refresh_proxy_name,
         "Names an item of `proxies`. `default` means `channel.proxy.sub_refresh`.");
}

void add_delivery(const Rows& rows, ChannelOptions& in) {
  OPTION(medium_queue,
         "Queues a channel's publications on each node, so that publishers do not wait for its "
         "subscribers.");
  OPTION(medium_queue_max_size,
         "Past this many bytes, the queue of `medium_queue` drops new publications, and "
         "subscribers are told of a gap.",
         kQueueBytes);
  OPTION(broadcast_delay,
         "Delivers only a channel's newest publication, once in this time. It implies "
         "`medium_queue`, and excludes positioning and recovery.",
         kDelay);
  OPTION(
      keep_latest_publication,
      "Keeps the last delivered publication as the base for deltas, so that they need no history.");
  OPTION(shared_position_sync,
         "Checks positions against history once for each channel, not for each subscriber.");
  OPTION(batch_max_size,
         "Holds a channel's messages for a subscriber until there are this many. Without "
         "`batch_max_delay`, fewer wait indefinitely.",
         kCount);
  OPTION(
      batch_max_delay,
      "Holds a channel's messages for a subscriber for at most this long, and sends them together.",
      kDelay);
  OPTION(batch_flush_latest,
         "Sends only a batch's newest publication, except to a positioned subscriber. It excludes "
         "deltas.");
  using enum SlowConsumer;
  rows.add(
      "slow_consumer", choice(&in.slow_consumer, {{"disconnect", disconnect}, {"latest", latest}}),
      "With `latest`, a client that falls behind skips to the newest publication, or each key's, "
      "and stays connected. That excludes positioning, recovery and deltas.");
}

void check_whole_seconds(std::string_view name, Duration value, const SectionReport& report) {
  if (value % std::chrono::seconds{1} == kZero) return;
  report.error(name, format_duration(value) + " is not a whole number of seconds",
               "write it like \"300s\"");
}

/// Refuses the option `name` if any of the `others`, each a name and whether it is set, is set too.
void forbid_together(const char* name, const std::string& because,
                     std::initializer_list<std::pair<const char*, bool>> others,
                     const SectionReport& report) {
  std::vector<std::string> set;
  for (const auto& [other, is_set] : others) {
    if (is_set) set.emplace_back(other);
  }
  if (set.empty()) return;
  report.error(name, because + ", so it cannot be combined with " + join(set, " or "),
               "remove one or the other");
}

void check_history(const Channel& channel, const ChannelOptions& options,
                   const SectionReport& report) {
  const bool sized = options.history_size > 0;
  const bool timed = options.history_ttl > kZero;
  const char* both = "set both or neither";
  if (sized && !timed) report.error("history_ttl", "is needed with history_size", both);
  if (timed && !sized) report.error("history_size", "is needed with history_ttl", both);
  check_whole_seconds("history_ttl", options.history_ttl, report);
  check_whole_seconds("history_meta_ttl", options.history_meta_ttl, report);
  check_whole_seconds("idempotent_result_ttl", options.idempotent_result_ttl, report);
  if (const Duration meta_ttl = channel.meta_ttl_of(options); options.history_ttl > meta_ttl) {
    report.error("history_ttl",
                 format_duration(options.history_ttl) + " outlasts the stream's offset and epoch",
                 "lower it, or raise history_meta_ttl, now " + format_duration(meta_ttl));
  }
}

void check_recovery(const ChannelOptions& options, const SectionReport& report) {
  if (options.force_recovery && options.history_size == 0 && options.history_ttl == kZero) {
    report.error("force_recovery", "has no history to recover from",
                 "set history_size and history_ttl");
  }
  if (options.auto_cache_recover &&
      !(options.force_recovery && options.force_recovery_mode == RecoveryMode::cache)) {
    report.error("auto_cache_recover", "works only with forced recovery in cache mode",
                 "set force_recovery, and force_recovery_mode to cache");
  }
}

void check_patterns(const ChannelOptions& options, const SectionReport& report) {
  if (std::string cause; !Regex::compile(options.channel_regex, cause)) {
    report.error("channel_regex", "does not compile (" + cause + ")", "write it in RE2's syntax");
  }
  for (const std::string& type : options.allowed_delta_types) {
    if (type == "fossil") continue;
    report.error("allowed_delta_types", quote_if_short(type) + " is not a delta type",
                 "there is only fossil");
  }
}

void check_medium(const ChannelOptions& options, const SectionReport& report) {
  if (!options.has_medium_queue() &&
      options.medium_queue_max_size != ChannelOptions{}.medium_queue_max_size) {
    report.error("medium_queue_max_size", "limits a queue that is off",
                 "set medium_queue, or remove it");
  }
  if (options.broadcast_delay == kZero) return;
  forbid_together("broadcast_delay", "skips publications",
                  {{"force_positioning", options.force_positioning},
                   {"allow_positioning", options.allow_positioning},
                   {"force_recovery", options.force_recovery},
                   {"allow_recovery", options.allow_recovery}},
                  report);
}

void check_slow_consumer(const ChannelOptions& options, const SectionReport& report) {
  if (options.slow_consumer != SlowConsumer::latest) return;
  forbid_together("slow_consumer", "skips publications",
                  {{"force_positioning", options.force_positioning},
                   {"allow_positioning", options.allow_positioning},
                   {"force_recovery", options.force_recovery},
                   {"allow_recovery", options.allow_recovery},
                   {"allowed_delta_types", !options.allowed_delta_types.empty()},
                   {"delta_publish", options.delta_publish}},
                  report);
}

void check_batching(const ChannelOptions& options, const SectionReport& report) {
  if (!options.batch_flush_latest) return;
  forbid_together("batch_flush_latest", "skips the publications that deltas build on",
                  {{"allowed_delta_types", !options.allowed_delta_types.empty()},
                   {"delta_publish", options.delta_publish}},
                  report);
  if (options.batch_max_delay == kZero && options.batch_max_size != 1) {
    report.error("batch_flush_latest",
                 options.batch_max_size == 0
                     ? "has no batch to flush"
                     : "holds one publication at a time, so batch_max_size is never reached",
                 "set batch_max_delay");
  }
}

void check_map(const ChannelOptions& options, const SectionReport& report) {
  if (!options.is_map()) {
    if (options.map.remove_client_on_unsubscribe) {
      report.error("map.remove_client_on_unsubscribe", "works only in a map",
                   "set subscription_type to map, or remove it");
    } else if (options.map.mode != MapMode::unset) {
      report.warn("map.mode", "is not used", "set subscription_type to map, or remove it");
    }
    return;
  }

  validate(options.map, report.under("map"));
  if (options.subscription_type != SubscriptionType::map &&
      options.map.mode == MapMode::persistent) {
    report.error("map.mode", "would keep the entries of clients that have gone",
                 "set it to ephemeral or recoverable");
  }
  if (options.map.has_stream() && options.slow_consumer == SlowConsumer::latest) {
    report.error("slow_consumer", "skips changes, which only an ephemeral map may do",
                 "remove it, or set map.mode to ephemeral");
  }
}

void check_shared_poll(const ChannelOptions& options, const SectionReport& report) {
  if (!options.is_shared_poll()) return;
  validate(options.shared_poll, report.under("shared_poll"));
  if (options.slow_consumer == SlowConsumer::latest) {
    report.error("slow_consumer", "skips changes, which only an ephemeral map may do", "remove it");
  }
  if (options.sub_refresh_proxy_enabled) {
    report.warn("sub_refresh_proxy_enabled",
                "is not used, since clients refresh their subscriptions to a shared poll",
                "remove it");
  }
}

void check_keyed(const ChannelOptions& options, const SectionReport& report) {
  if (options.is_stream()) return;
  forbid_together("subscription_type", "sends each subscriber every key's changes",
                  {{"allow_wildcards", options.allow_wildcards},
                   {"skip_sender", options.skip_sender},
                   {"broadcast_delay", options.broadcast_delay != kZero},
                   {"keep_latest_publication", options.keep_latest_publication},
                   {"batch_flush_latest", options.batch_flush_latest}},
                  report);
}

void check_presence_map(const Channel& channel, const char* name, const std::string& prefix,
                        SubscriptionType type, const SectionReport& report) {
  if (prefix.empty()) return;
  const std::size_t boundary = prefix.find(channel.namespace_boundary);
  const auto named =
      std::ranges::find(channel.namespaces, prefix.substr(0, boundary), &ChannelOptions::name);
  if (boundary != std::string::npos && named != channel.namespaces.end() &&
      named->subscription_type == type) {
    return;
  }
  const std::string type_name = type == SubscriptionType::map_users ? "map_users" : "map_clients";
  report.error(name, quote_if_short(prefix) + " names no namespace of the type " + type_name,
               "write such a namespace's name, followed by " + channel.namespace_boundary);
}

void check_namespace(const Channel& channel, const ChannelOptions& options,
                     const SectionReport& report) {
  check_map(options, report);
  check_shared_poll(options, report);
  check_keyed(options, report);
  check_presence_map(channel, "map_clients_presence_channel_prefix",
                     options.map_clients_presence_channel_prefix, SubscriptionType::map_clients,
                     report);
  check_presence_map(channel, "map_users_presence_channel_prefix",
                     options.map_users_presence_channel_prefix, SubscriptionType::map_users,
                     report);
  check_history(channel, options, report);
  check_recovery(options, report);
  check_patterns(options, report);
  check_medium(options, report);
  check_batching(options, report);
  check_slow_consumer(options, report);
}

}  // namespace

void add_rows(const Rows& rows, ChannelOptions& in) {
  add_streams(rows, in);
  add_permissions(rows, in);
  add_proxy_switches(rows.protective(), in);
  add_delivery(rows, in);
  add_keyed(rows, in);
}

void add_rows(const Rows& section, Channel& in) {
  const Rows rows = section.reloading();
  OPTION(history_meta_ttl,
         "A channel keeps its offset and epoch for this long after its last publish or history "
         "read. It takes whole seconds.",
         kPositiveTime);
  OPTION(history_memory_limit,
         "The memory engine keeps this many bytes of history and idempotency keys. Past it, the "
         "channel longest without a publish loses history first. The default is 1/4 of "
         "`node.memory_limit`, at most 1 GiB.",
         {1 << 16, 1024 * kGiB})
      .protective();
  OPTION(map_memory_limit,
         "The [maps](maps.md) in a node's memory may take this many bytes. A write that would pass "
         "it is refused. The default is 1/8 of `node.memory_limit`, at most 1 GiB.",
         {1 << 16, 1024 * kGiB})
      .protective();
  rows.add("publication_data_format", data_format_choice(&in.publication_data_format),
           "Publications must have this format, unless their namespace sets one. By default, "
           "clients must publish JSON, and the API anything but empty data.")
      .protective();
  OPTION(max_publication_size,
         "Limits the bytes of a publication's data and tags, and of a reply to a client. 0 means 4 "
         "MiB, or `client.queue_max_size` if that is larger.",
         {0, kGiB})
      .protective();
  OPTION(max_length, "Limits the bytes in the name of a channel that a client subscribes to.",
         kPositiveCount)
      .protective();
  OPTION(private_prefix,
         "A channel that starts with this needs a subscription token or `caps`, whatever its "
         "namespace allows.")
      .protective();
  OPTION(namespace_boundary, "This text ends the namespace in a channel's name.").protective();
  OPTION(user_boundary, "This text starts the list of users in a channel's name.").protective();
  OPTION(user_separator, "This text separates the users in a channel's name.").protective();
  add_rows(rows.under("without_namespace"), in.without_namespace);
  // A proxy reloads only until it is first used: see config/loader/reload.cpp.
  add_rows(section.under("proxy.subscribe"), in.proxy.subscribe);
  add_rows(section.under("proxy.publish"), in.proxy.publish);
  add_rows(section.under("proxy.sub_refresh"), in.proxy.sub_refresh);
  add_rows(section.under("proxy.map_publish"), in.proxy.map_publish);
  add_rows(section.under("proxy.map_remove"), in.proxy.map_remove);
  add_rows(section.under("proxy.shared_poll_refresh"), in.proxy.shared_poll_refresh);
}

void validate(const Channel& channel, const SectionReport& report) {
  report.require_item_names("namespaces", channel.namespaces, "namespace");
  check_whole_seconds("history_meta_ttl", channel.history_meta_ttl, report);
  report.require_not_empty("private_prefix", channel.private_prefix);
  report.require_not_empty("namespace_boundary", channel.namespace_boundary);
  report.require_not_empty("user_boundary", channel.user_boundary);
  report.require_not_empty("user_separator", channel.user_separator);
  check_namespace(channel, channel.without_namespace, report.under("without_namespace"));
  for (const ChannelOptions& options : channel.namespaces) {
    check_namespace(channel, options, report.item("namespaces", options.name));
  }
}

}  // namespace gyre::config
