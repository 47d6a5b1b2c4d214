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

void add_streams(const Rows& rows, ChannelOptions& in) {
  OPTION(presence, "Keep track of who is subscribed.");
  OPTION(join_leave, "Announce joins and leaves to subscribers that ask for them.");
  OPTION(force_push_join_leave, "Announce them to every subscriber.");
  OPTION(history_size, "Publications kept per channel. Needs `history_ttl`.", kCount);
  OPTION(history_ttl, "How long they are kept. Whole seconds. Needs `history_size`.", kTime);
  OPTION(history_meta_ttl, "Replaces `channel.history_meta_ttl`.", kTime);
  OPTION(idempotent_result_ttl, "How long a publish's `idempotency_key` is kept. Whole seconds.",
         kPositiveTime);
  OPTION(force_positioning, "Tell every subscriber when it has missed a publication.");
  OPTION(allow_positioning, "The same, for subscribers that ask.");
  OPTION(force_recovery, "Send every returning subscriber what it missed. Needs history.");
  OPTION(allow_recovery, "The same, for subscribers that ask.");
  rows.add("force_recovery_mode",
           choice(&in.force_recovery_mode,
                  {{"stream", RecoveryMode::stream}, {"cache", RecoveryMode::cache}}),
           "Recover all that was missed, or only the latest publication.");
  OPTION(auto_cache_recover, "In cache mode, send the latest publication on every subscribe.");
  OPTION(allowed_delta_types, "Delta encodings that subscribers may ask for. There is `fossil`.");
  OPTION(delta_publish, "Treat every publication as published with `delta`.");
  OPTION(allow_tags_filter, "Subscribers may filter publications by their tags.");
  OPTION(allow_channel_compaction, "JSON subscribers may ask for a number in place of the name.");
  OPTION(allow_wildcards,
         "A subscription to a name that ends in `*` follows all with that prefix.");
  OPTION(skip_sender, "A connection does not get its own publications.");
  rows.add("publication_data_format", data_format_choice(&in.publication_data_format),
           "What publications must be. Empty: JSON, if from a client.")
      .protective();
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
  OPTION(allow_user_limited_channels, "A channel such as `room#1,2` admits the users it lists.")
      .protective();
  OPTION(channel_regex, "A pattern that the name, after the namespace, must match.").protective();
}

void add_proxy_switches(const Rows& rows, ChannelOptions& in) {
  OPTION(subscribe_proxy_enabled, "Ask the backend about a subscribe that has no token.");
  OPTION(subscribe_proxy_name, "One of `proxies`, or `default` for `channel.proxy.subscribe`.");
  OPTION(publish_proxy_enabled, "Ask the backend about a client's publish.");
  OPTION(publish_proxy_name, "One of `proxies`, or `default` for `channel.proxy.publish`.");
  OPTION(sub_refresh_proxy_enabled, "Ask the backend whether an expired subscription goes on.");
  OPTION(sub_refresh_proxy_name, "One of `proxies`, or `default` for `channel.proxy.sub_refresh`.");
}

void add_delivery(const Rows& rows, ChannelOptions& in) {
  OPTION(medium_queue, "Queue publications ahead of the fan-out, so publishers do not wait.");
  OPTION(medium_queue_max_size,
         "Bytes in that queue past which publications are dropped; subscribers are told.",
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
  OPTION(batch_flush_latest,
         "Send only a batch's newest publication, except to a positioned subscriber. Rules out "
         "deltas.");
  using enum SlowConsumer;
  rows.add("slow_consumer",
           choice(&in.slow_consumer, {{"disconnect", disconnect}, {"latest", latest}}),
           "`latest`: a client that falls behind skips to the newest publication and stays "
           "connected. Rules out positioning, recovery and deltas.");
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

void check_namespace(const Channel& channel, const ChannelOptions& options,
                     const SectionReport& report) {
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
}

void add_rows(const Rows& section, Channel& in) {
  const Rows rows = section.reloading();
  OPTION(history_meta_ttl, "How long an unused stream keeps its offset and epoch. Whole seconds.",
         kPositiveTime);
  OPTION(history_memory_limit,
         "Bytes of history and idempotency keys in memory, past which the stalest history is "
         "dropped. Empty: 1/4 of `node.memory_limit`, at most 1 GiB.",
         {1 << 16, 1024 * kGiB})
      .protective();
  rows.add("publication_data_format", data_format_choice(&in.publication_data_format),
           "For channels whose options do not set it.")
      .protective();
  OPTION(max_publication_size,
         "Bytes in a publication's data and tags, and in a reply to a client. 0: 4 MiB, or "
         "`client.queue_max_size` if that is larger.",
         {0, kGiB})
      .protective();
  OPTION(max_length, "Bytes in the name of a channel that a client subscribes to.", kPositiveCount)
      .protective();
  OPTION(private_prefix, "Starts the name of a channel that needs a subscription token.")
      .protective();
  OPTION(namespace_boundary, "Ends the namespace in a channel's name.").protective();
  OPTION(user_boundary, "Starts the list of users in a channel's name.").protective();
  OPTION(user_separator, "Separates the users in that list.").protective();
  add_rows(rows.under("without_namespace"), in.without_namespace);
  // A proxy reloads only until it is first used: see config/loader/reload.cpp.
  add_rows(section.under("proxy.subscribe"), in.proxy.subscribe);
  add_rows(section.under("proxy.publish"), in.proxy.publish);
  add_rows(section.under("proxy.sub_refresh"), in.proxy.sub_refresh);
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
