#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/map.hpp"
#include "config/sections/proxy.hpp"
#include "config/sections/shared_poll.hpp"

namespace gyre::config {

/// What a namespace's channels hold. The numbers are those of a subscribe command's `type`.
enum class SubscriptionType { stream, map, map_clients, map_users, shared_poll };

constexpr bool is_map(SubscriptionType type) {
  return type != SubscriptionType::stream && type != SubscriptionType::shared_poll;
}

enum class RecoveryMode { stream, cache };

/// What a publication's data must be. With `unset`, it only must not be empty.
enum class DataFormat { unset, json, json_object, binary };

/// What happens to a client that reads more slowly than a channel's publications arrive.
enum class SlowConsumer { disconnect, latest };

/// The options of one namespace, or of the channels that are in no namespace.
struct ChannelOptions {
  std::string name;  ///< Empty in `without_namespace`.

  SubscriptionType subscription_type = SubscriptionType::stream;
  MapOptions map;
  SharedPollOptions shared_poll;
  std::string map_clients_presence_channel_prefix;
  std::string map_users_presence_channel_prefix;

  bool presence = false;
  bool join_leave = false;
  bool force_push_join_leave = false;

  std::int64_t history_size = 0;
  Duration history_ttl{};
  Duration history_meta_ttl{};  ///< Read it through Channel::meta_ttl_of().
  Duration idempotent_result_ttl = std::chrono::minutes{5};
  bool force_positioning = false;
  bool allow_positioning = false;
  bool force_recovery = false;
  bool allow_recovery = false;
  RecoveryMode force_recovery_mode = RecoveryMode::stream;
  bool auto_cache_recover = false;

  std::vector<std::string> allowed_delta_types;  ///< Only "fossil" exists.
  bool delta_publish = false;
  bool allow_tags_filter = false;
  bool allow_channel_compaction = false;
  bool allow_wildcards = false;
  bool skip_sender = false;

  bool allow_subscribe_for_client = false;
  bool allow_subscribe_for_anonymous = false;
  bool allow_publish_for_client = false;
  bool allow_publish_for_subscriber = false;
  bool allow_publish_for_anonymous = false;
  bool allow_history_for_client = false;
  bool allow_history_for_subscriber = false;
  bool allow_history_for_anonymous = false;
  bool allow_presence_for_client = false;
  bool allow_presence_for_subscriber = false;
  bool allow_presence_for_anonymous = false;
  bool allow_user_limited_channels = false;
  std::string channel_regex;
  DataFormat publication_data_format = DataFormat::unset;  ///< See Channel::data_format_of().
  Duration client_publish_debounce_interval{};

  bool subscribe_proxy_enabled = false;
  bool publish_proxy_enabled = false;
  bool sub_refresh_proxy_enabled = false;
  std::string subscribe_proxy_name = kDefaultProxy;
  std::string publish_proxy_name = kDefaultProxy;
  std::string sub_refresh_proxy_name = kDefaultProxy;

  bool medium_queue = false;  ///< Read it through has_medium_queue().
  std::int64_t medium_queue_max_size = 16 * 1024 * 1024;
  Duration broadcast_delay{};
  bool keep_latest_publication = false;
  bool shared_position_sync = false;

  std::int64_t batch_max_size = 0;
  Duration batch_max_delay{};
  bool batch_flush_latest = false;
  SlowConsumer slow_consumer = SlowConsumer::disconnect;

  bool is_stream() const { return subscription_type == SubscriptionType::stream; }
  bool is_map() const { return config::is_map(subscription_type); }
  bool is_shared_poll() const { return subscription_type == SubscriptionType::shared_poll; }
  /// The client always refreshes a subscription to a shared poll itself.
  bool uses_sub_refresh_proxy() const { return sub_refresh_proxy_enabled && !is_shared_poll(); }
  bool has_history() const {
    return is_stream() && history_size > 0 && history_ttl > Duration::zero();
  }
  bool has_medium_queue() const { return medium_queue || broadcast_delay > Duration::zero(); }
  /// Whether a name in this namespace stands for all channels that start with what precedes its
  /// `*`.
  bool is_pattern(std::string_view channel) const {
    return allow_wildcards && channel.ends_with('*');
  }
};

struct ChannelProxies {
  Proxy subscribe;
  Proxy publish;
  Proxy sub_refresh;
  Proxy map_publish;
  Proxy map_remove;
  Proxy shared_poll_refresh;
};

struct Channel {
  ChannelOptions without_namespace;
  std::vector<ChannelOptions> namespaces;  ///< They inherit nothing from `without_namespace`.
  Duration history_meta_ttl = std::chrono::hours{720};
  std::optional<std::int64_t> history_memory_limit;
  std::optional<std::int64_t> map_memory_limit;
  DataFormat publication_data_format = DataFormat::unset;
  std::int64_t max_publication_size = 0;  ///< Read it through max_publication_bytes().
  std::int64_t max_length = 255;
  std::string private_prefix = "$";
  std::string namespace_boundary = ":";
  std::string user_boundary = "#";
  std::string user_separator = ",";
  ChannelProxies proxy;

  /// The namespace's own value if it has one, else the global one.
  Duration meta_ttl_of(const ChannelOptions& options) const {
    return options.history_meta_ttl != Duration::zero() ? options.history_meta_ttl
                                                        : history_meta_ttl;
  }
  DataFormat data_format_of(const ChannelOptions& options) const {
    return options.publication_data_format != DataFormat::unset ? options.publication_data_format
                                                                : publication_data_format;
  }
  /// `max_publication_size`, or by default 4 MiB or `client.queue_max_size`, whichever is more.
  std::size_t max_publication_bytes(std::int64_t queue_max_size) const {
    constexpr std::int64_t kDefault = std::int64_t{4} << 20;
    return static_cast<std::size_t>(max_publication_size > 0 ? max_publication_size
                                                             : std::max(kDefault, queue_max_size));
  }
};

void add_rows(const Rows& rows, ChannelOptions& in);
void add_rows(const Rows& section, Channel& in);
void validate(const Channel& channel, const SectionReport& report);

}  // namespace gyre::config
