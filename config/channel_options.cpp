#include "config/schema/rows.hpp"

namespace gyre::config {
namespace {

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
  OPTION(force_recovery_mode, "Recover all that was missed, or only the latest publication.");
  OPTION(auto_cache_recover, "In cache mode, send the latest publication on every subscribe.");
  OPTION(allowed_delta_types, "Delta encodings that subscribers may ask for. There is `fossil`.");
  OPTION(delta_publish, "Treat every publication as published with `delta`.");
  OPTION(allow_tags_filter, "Subscribers may filter publications by their tags.");
  OPTION(allow_channel_compaction, "JSON subscribers may ask for a number in place of the name.");
  OPTION(publication_data_format, "What publications must be. Empty: JSON, if from a client.");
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
  OPTION(slow_consumer,
         "`latest`: a client that falls behind skips to the newest publication and stays "
         "connected. Rules out positioning, recovery and deltas.");
}

}  // namespace

void add_channel_options(const Rows& rows, ChannelOptions& in) {
  add_streams(rows, in);
  add_permissions(rows, in);
  add_proxy_switches(rows, in);
  add_delivery(rows, in);
}

void add_channel(const Rows& rows, Channel& in) {
  OPTION(history_meta_ttl, "How long an unused stream keeps its offset and epoch. Whole seconds.",
         kPositiveTime);
  OPTION(history_memory_limit,
         "Bytes of history and idempotency keys in memory, past which the stalest history is "
         "dropped. Empty: 1/4 of "
         "`node.memory_limit`, at most 1 GiB.",
         {1 << 16, 1024 * kGiB});
  OPTION(publication_data_format, "For channels whose options do not set it.");
  OPTION(max_publication_size,
         "Bytes in a publication's data and tags, and in a reply to a client. 0: 4 MiB, or "
         "`client.queue_max_size` if that is larger.",
         {0, kGiB});
  OPTION(max_length, "Bytes in the name of a channel that a client subscribes to.", kPositiveCount);
  OPTION(private_prefix, "Starts the name of a channel that needs a subscription token.");
  OPTION(namespace_boundary, "Ends the namespace in a channel's name.");
  OPTION(user_boundary, "Starts the list of users in a channel's name.");
  OPTION(user_separator, "Separates the users in that list.");
  add_channel_options(rows.under("without_namespace"), in.without_namespace);
  add_proxy(rows.under("proxy.subscribe"), in.proxy.subscribe);
  add_proxy(rows.under("proxy.publish"), in.proxy.publish);
  add_proxy(rows.under("proxy.sub_refresh"), in.proxy.sub_refresh);
}

}  // namespace gyre::config
