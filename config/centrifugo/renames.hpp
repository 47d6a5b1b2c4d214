#pragma once

#include <string_view>

/// The tables of old keys, which config/centrifugo/old_keys.hpp searches.
namespace gyre::config {

struct Rename {
  std::string_view from;
  std::string_view to;  ///< Empty if the key is gone.
  std::string_view note;
};

constexpr std::string_view kEachProxy = "every other proxy has an option of its own for it";
constexpr std::string_view kEnableProxy = "that proxy also needs its enabled";
constexpr std::string_view kClosedByDefault = "clients may do only what an allow_* option grants";
constexpr std::string_view kNowDuration = "it takes a unit, as in 300s";

constexpr Rename kTopLevelKeys[] = {
    {"address", "http_server.address"},
    {"port", "http_server.port"},
    {"internal_address", "http_server.internal_address"},
    {"internal_port", "http_server.internal_port"},
    {"tls", "http_server.tls.enabled"},
    {"tls_external", "http_server.tls_external"},
    {"tls_autocert", "http_server.tls_autocert.enabled"},
    {"http3", "http_server.http3.enabled"},
    {"name", "node.name"},
    {"gomaxprocs", "node.threads"},
    {"shutdown_termination_delay", ""},
    {"usage_stats_disable", "usage_stats.disabled"},
    {"use_singleflight", "singleflight.enabled"},
    {"api_disable", "http_api.disabled"},
    {"admin_oidc", "admin.oidc"},
    {"websocket_disable", "websocket.disabled"},
    {"websocket_ping_interval", "client.ping_interval"},
    {"sockjs", "", "browsers fall back on sse or http_stream"},

    {"secret", "client.token.hmac_secret_key"},
    {"separate_subscription_token_config", "client.subscription_token.enabled"},
    {"skip_user_check_in_subscription_token", "", "a subscription token needs the user in sub"},
    {"allowed_origins", "client.allowed_origins"},
    {"allow_anonymous_connect_without_token", "client.allow_anonymous_connect_without_token"},
    {"disallow_anonymous_connection_tokens", "client.disallow_anonymous_connection_tokens"},
    {"client_anonymous", "client.allow_anonymous_connect_without_token"},
    {"client_presence_ping_interval", "client.presence_update_interval", kNowDuration},
    {"client_presence_expire_interval", "engine.redis.presence_ttl", kNowDuration},
    {"client_message_write_timeout", "websocket.write_timeout", kNowDuration},
    {"client_request_max_size", "websocket.message_size_limit"},
    {"user_subscribe_to_personal", "client.subscribe_to_user_personal_channel.enabled"},
    {"user_personal_channel_namespace",
     "client.subscribe_to_user_personal_channel.personal_channel_namespace"},
    {"user_personal_single_connection",
     "client.subscribe_to_user_personal_channel.single_connection"},
    {"client_command_rate_limit", "client.rate_limit.client_command"},
    {"user_command_rate_limit", "client.rate_limit.user_command"},
    {"redis_user_command_rate_limit", "client.rate_limit.redis_user_command"},
    {"client_command_throttling", "client.rate_limit.client_command"},
    {"user_command_throttling", "client.rate_limit.user_command"},
    {"redis_user_command_throttling", "client.rate_limit.redis_user_command"},
    {"client_error_limits", "client.rate_limit.client_error"},
    {"user_block.persistence_engine", "user_block.storage_type"},
    {"token_revoke.persistence_engine", "token_revoke.storage_type"},
    {"user_tokens_invalidate.persistence_engine", "user_tokens_invalidate.storage_type"},
    {"use_client_protocol_v1_by_default", ""},
    {"disable_client_protocol_v1", ""},
    {"use_unlimited_history_by_default", ""},
    {"v3_use_offset", ""},

    {"namespaces", "channel.namespaces"},
    {"history_meta_ttl", "channel.history_meta_ttl"},
    {"global_history_meta_ttl", "channel.history_meta_ttl"},
    {"memory_history_meta_ttl", "channel.history_meta_ttl", kNowDuration},
    {"redis_history_meta_ttl", "channel.history_meta_ttl", kNowDuration},
    {"redis_sequence_ttl", "channel.history_meta_ttl", kNowDuration},
    {"rpc_namespaces", "rpc.namespaces"},
    {"rpc_namespace_boundary", "rpc.namespace_boundary"},
    {"rpc_ping", "rpc.ping.enabled"},
    {"rpc_ping_method", "rpc.ping.method"},
    {"rpc_proxy_name", "rpc.without_namespace.proxy_name"},

    {"proxy_connect_endpoint", "client.proxy.connect.endpoint", kEnableProxy},
    {"proxy_refresh_endpoint", "client.proxy.refresh.endpoint", kEnableProxy},
    {"proxy_rpc_endpoint", "rpc.proxy.endpoint", "rpc.without_namespace.proxy_enabled turns it on"},
    {"proxy_http_headers", "client.proxy.connect.http_headers", kEachProxy},
    {"proxy_extra_http_headers", "client.proxy.connect.http_headers", kEachProxy},
    {"proxy_static_http_headers", "client.proxy.connect.http.static_headers", kEachProxy},
    {"proxy_binary_encoding", "client.proxy.connect.binary_encoding", kEachProxy},
    {"proxy_include_connection_meta", "rpc.proxy.include_connection_meta", kEachProxy},
    {"proxy_grpc_metadata", "client.proxy.connect.grpc_metadata"},
    {"granular_proxy_mode", "", "any namespace may name an item of proxies"},
    {"connect_proxy_name", "client.proxy.connect", "it takes the proxy's options, not a name"},
    {"refresh_proxy_name", "client.proxy.refresh", "it takes the proxy's options, not a name"},

    {"engine", "engine.type"},
    {"broker", "broker.type", "it also needs broker.enabled"},
    {"presence_ttl", "engine.redis.presence_ttl"},
    {"global_presence_ttl", "engine.redis.presence_ttl"},
    {"global_redis_presence_user_mapping", "engine.redis.presence_user_mapping"},
    {"redis_host", "engine.redis.address", "it takes host:port"},
    {"redis_port", "engine.redis.address", "it takes host:port"},
    {"redis_url", "engine.redis.address"},
    {"redis_cluster_addrs", "engine.redis.cluster_address"},
    {"redis_sentinels", "engine.redis.sentinel_address"},
    {"redis_master_name", "engine.redis.sentinel_master_name"},
    {"redis_tls", "engine.redis.tls.enabled"},
    {"redis_sentinel_tls", "engine.redis.sentinel_tls.enabled"},
    {"redis_read_timeout", "engine.redis.io_timeout"},
    {"redis_write_timeout", "engine.redis.io_timeout"},
    {"redis_use_lists", "engine.redis.history_use_lists"},
    {"redis_idle_timeout", ""},
    {"redis_pubsub_num_workers", ""},
    {"redis_streams", ""},
};

constexpr Rename kKeysOfV1[] = {
    {"ssl", "http_server.tls.enabled"},
    {"ssl_cert", "http_server.tls.cert_pem"},
    {"ssl_key", "http_server.tls.key_pem"},
    {"api_port", "http_server.internal_port"},
    {"admin_port", "http_server.internal_port"},
    {"web", "admin.enabled"},
    {"insecure", "client.insecure"},
    {"insecure_api", "http_api.insecure"},
    {"insecure_admin", "admin.insecure"},
    {"max_channel_length", "channel.max_length"},
    {"private_channel_prefix", "channel.private_prefix"},
    {"namespace_channel_boundary", "channel.namespace_boundary"},
    {"user_channel_boundary", "channel.user_boundary"},
    {"user_channel_separator", "channel.user_separator"},
    {"connection_lifetime", "", "a connection lasts until its token's exp"},
};

/// These were booleans, and are now sections with an `enabled`.
constexpr std::string_view kOldSwitches[] = {
    "admin",       "debug",           "graphite",   "grpc_api",      "health",
    "http_stream", "opentelemetry",   "prometheus", "sse",           "swagger",
    "uni_grpc",    "uni_http_stream", "uni_sse",    "uni_websocket", "webtransport"};

/// In these, `section_name` became `section.name`, as it did in those of kOldSwitches.
constexpr std::string_view kOldSections[] = {"channel", "client",   "emulation", "log",
                                             "node",    "shutdown", "websocket"};

/// Other groups of keys that moved together. The first that leads to a key of v6 applies.
constexpr Rename kOldPrefixes[] = {
    {"api_", "http_api."},
    {"token_", "client.token."},
    {"subscription_token_", "client.subscription_token."},
    {"tls_autocert_", "http_server.tls_autocert."},
    {"tls_", "http_server.tls."},
    {"redis_tls_", "engine.redis.tls."},
    {"redis_sentinel_tls_", "engine.redis.sentinel_tls."},
    {"redis_", "engine.redis."},
    {"nats_", "broker.nats."},
    {"proxy_connect_", "client.proxy.connect."},
    {"proxy_refresh_", "client.proxy.refresh."},
    {"proxy_subscribe_stream_", "channel.proxy.subscribe_stream."},
    {"proxy_subscribe_", "channel.proxy.subscribe."},
    {"proxy_publish_", "channel.proxy.publish."},
    {"proxy_sub_refresh_", "channel.proxy.sub_refresh."},
    {"proxy_cache_empty_", "channel.proxy.cache_empty."},
    {"proxy_rpc_", "rpc.proxy."},
    {"proxy_grpc_", "client.proxy.connect.grpc."},
    {"sockjs_", ""},
    {"tarantool_", ""},
};

/// What follows a prefix that ends in `tls_`.
constexpr Rename kTlsKeys[] = {
    {"cert", "cert_pem"},           {"key", "key_pem"},
    {"root_ca", "server_ca_pem"},   {"root_ca_pem", "server_ca_pem"},
    {"client_ca", "client_ca_pem"}, {"skip_verify", "insecure_skip_verify"},
};

/// Channel options, which also stood at the top level for the channels without a namespace.
constexpr Rename kChannelKeys[] = {
    {"publish", "allow_publish_for_client"},
    {"subscribe_to_publish", "allow_publish_for_subscriber",
     "allow_publish_for_client must then be off"},
    {"anonymous", "allow_subscribe_for_anonymous"},
    {"protected", "", kClosedByDefault},
    {"server_side", "", kClosedByDefault},
    {"presence_disable_for_client", "", kClosedByDefault},
    {"history_disable_for_client", "", kClosedByDefault},
    {"history_lifetime", "history_ttl", kNowDuration},
    {"history_recover", "force_recovery"},
    {"recover", "force_recovery"},
    {"position", "force_positioning"},
    {"proxy_subscribe", "subscribe_proxy_enabled"},
    {"proxy_publish", "publish_proxy_enabled"},
    {"proxy_sub_refresh", "sub_refresh_proxy_enabled"},
    {"proxy_subscribe_stream", "subscribe_stream_proxy_enabled"},
    {"proxy_cache_empty", "cache_empty_proxy_enabled"},
};

/// The channel options that v5 had under their present names.
constexpr std::string_view kKeptChannelKeys =
    "^((allow|force|history)_.*|.*_(cel|proxy_name)|presence|join_leave|channel_regex|"
    "allowed_delta_types|delta_publish|keep_latest_publication|shared_position_sync)$";

constexpr Rename kProxyKeys[] = {{"static_http_headers", "http.static_headers"}};
constexpr Rename kRpcNamespaceKeys[] = {{"rpc_proxy_name", "proxy_name"}};

}  // namespace gyre::config
