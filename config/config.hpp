#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

/// The settings of a node. A member's path is its key: `config.client.token.audience` is
/// `client.token.audience`. The initialisers here are the defaults, and are stated nowhere else;
/// config/schema/options.cpp says what each option means and which values it takes.
///
/// Threads: plain values. A loaded Config is never changed, so any thread may read it.
namespace gyre::config {

using Duration = std::chrono::nanoseconds;

/// Once loaded, and if `enabled`, each `*_pem` member is empty or PEM text, however it was given.
struct Tls {
  bool enabled = false;
  std::string cert_pem;
  std::string key_pem;
  std::string client_ca_pem;  ///< A listener demands a client certificate signed by one of these.

  // For dialling only.
  std::string server_ca_pem;  ///< Empty: the system's roots.
  bool insecure_skip_verify = false;
  std::string server_name;
};

struct HttpServer {
  std::string address;                        ///< Empty: every interface.
  std::int64_t port = 8000;                   ///< 0: any free port.
  std::string internal_address;               ///< Empty: `address`.
  std::optional<std::int64_t> internal_port;  ///< Unset: `port`. 0: any free port.
  Tls tls;
  bool tls_external = false;  ///< Keeps `tls` off the internal listener.
  Tls internal_tls;
  std::vector<std::string> trusted_networks{"private"};  ///< As in util/networks.hpp.
  std::vector<std::string> allowed_hosts;

  /// Whether the internal endpoints have a listener of their own.
  bool has_internal_listener() const {
    return (!internal_address.empty() && internal_address != address) ||
           (internal_port && (*internal_port == 0 || *internal_port != port));
  }
};

enum class LogLevel { trace, debug, info, warn, error, fatal, none };

struct Log {
  LogLevel level = LogLevel::info;
  std::string file;
};

struct Node {
  std::string name;          ///< Empty: `<hostname>_<port>`.
  std::int64_t threads = 0;  ///< 0: the CPUs the process may use.
  bool io_uring = true;
  /// Unset: the cgroup's or the machine's. The other optional sizes default to a share of it: see
  /// server/runtime/memory_shares.hpp.
  std::optional<std::int64_t> memory_limit;
};

struct BanStorage {
  std::string
      file;  ///< Empty: `gyre-bans.db` in `$STATE_DIRECTORY`, or else the working directory.
};

struct Shutdown {
  Duration drain{};                             ///< Clients are sent away evenly over this time.
  Duration timeout = std::chrono::seconds{30};  ///< Counts from the end of `drain`.
};

/// One Redis master, or one Cluster, as the address forms and the keys beside them resolve.
struct RedisShard {
  enum class Kind { single, sentinel, cluster };

  /// With port 0, `host` is the path of a Unix socket.
  struct Endpoint {
    std::string host;
    std::uint16_t port = 0;

    auto operator<=>(const Endpoint&) const = default;
  };

  struct Access {
    std::string user;
    std::string password;
    std::string client_name;
    Tls tls;
  };

  Kind kind = Kind::single;
  std::vector<Endpoint> seeds;  ///< The server, the sentinels, or some of the Cluster's nodes.
  std::string master_name;      ///< As the sentinels know it.
  Access data;
  Access sentinel;
  std::int64_t db = 0;
  Duration connect_timeout = std::chrono::seconds{1};
  Duration io_timeout = std::chrono::seconds{4};
};

struct Redis {
  std::vector<std::string> address{"redis://127.0.0.1:6379"};
  std::vector<std::string> cluster_address;
  std::vector<std::string> sentinel_address;
  std::string sentinel_master_name;
  std::string sentinel_user;
  std::string sentinel_password;
  std::string sentinel_client_name;
  Tls sentinel_tls;
  std::string prefix = "centrifugo";  ///< Has no braces, which would be a Cluster hash tag.
  std::int64_t db = 0;
  std::string user;
  std::string password;
  std::string client_name;
  Duration connect_timeout = RedisShard{}.connect_timeout;
  Duration io_timeout = RedisShard{}.io_timeout;
  Tls tls;
  Duration presence_ttl = std::chrono::seconds{60};

  /// Not an option: what the keys above come to, once loaded and if this object is in use.
  std::vector<RedisShard> shards;
};

struct Nats {
  struct RawMode {
    bool enabled = false;
    std::string prefix;
    std::vector<std::pair<std::string, std::string>> channel_replacements;
  };

  std::string url = "nats://localhost:4222";  ///< Several are separated by commas.
  std::string prefix = "centrifugo";
  Duration dial_timeout = std::chrono::seconds{1};
  Duration write_timeout = std::chrono::seconds{1};
  Tls tls;
  bool allow_wildcards = false;
  RawMode raw_mode;
};

struct Sqlite {
  std::string path;
};

/// Only a broker may be `nats`, and only `engine` may be `sqlite`.
enum class EngineType { memory, redis, nats, sqlite };

struct Engine {
  EngineType type = EngineType::memory;
  Redis redis;
  Sqlite sqlite;
};

/// If enabled, it replaces its half of the engine.
struct PresenceManager : Engine {
  bool enabled = false;
};

struct Broker : PresenceManager {
  Nats nats;
};

struct Token {
  std::string hmac_secret_key;
  std::string hmac_previous_secret_key;
  std::int64_t hmac_previous_secret_key_valid_until = 0;  ///< Unix seconds; 0: for ever.
  std::string rsa_public_key;
  std::string ecdsa_public_key;
  std::string jwks_public_endpoint;
  std::string audience;
  std::string audience_regex;
  std::string issuer;
  std::string issuer_regex;
  std::string user_id_claim;
  bool insecure_allow_any_audience = false;
  bool insecure_skip_jwks_endpoint_safety_check = false;
};

struct SubscriptionToken : Token {
  bool enabled = false;
};

struct PersonalChannel {
  bool enabled = false;
  std::string personal_channel_namespace;
  bool single_connection = false;
};

/// Replaces the outcome of a connect that failed with `code`.
template <class To>
struct CodeTransform {
  std::int64_t code = 0;
  To to;
};

template <class To>
struct CodeTransforms {
  bool enabled = false;
  std::vector<CodeTransform<To>> transforms;  ///< No two have the same code.
};

struct ToDisconnect {
  std::int64_t code = 0;
  std::string reason;  ///< ASCII, at most 123 bytes.
};

struct ToHttpResponse {
  std::int64_t status_code = 0;
  std::string body;  ///< Empty: the text of the code.
};

/// Turns a backend's HTTP status into an answer. Exactly one of the two codes is set.
struct StatusTransform {
  struct ToError {
    std::int64_t code = 0;
    std::string message;
    bool temporary = false;
  };

  std::int64_t status_code = 0;
  ToError to_error;
  ToDisconnect to_disconnect;
};

/// Where, and how, one kind of event is handed to the application's backend.
struct Proxy {
  struct Http {
    Tls tls;
    std::vector<std::pair<std::string, std::string>> static_headers;
    std::vector<StatusTransform> status_to_code_transforms;
  };

  std::string name;  ///< Only in `proxies`.
  std::string endpoint;
  Duration timeout = std::chrono::seconds{1};
  std::vector<std::string> http_headers;
  std::vector<std::string> emulated_headers;
  bool binary_encoding = false;
  bool include_connection_meta = false;
  std::int64_t max_concurrent_calls = 256;
  std::int64_t max_waiting_calls = 32768;
  Http http;
};

/// Stands for the event's own proxy object, rather than for one of `proxies`.
inline constexpr const char* kDefaultProxy = "default";

struct ClientProxies {
  struct Switched : Proxy {
    bool enabled = false;
  };

  Switched connect;
  Switched refresh;
};

/// `rate` operations in each `interval`, which may all come at once.
struct Bucket {
  std::int64_t rate = 0;
  Duration interval{};
};

struct Limit {
  bool enabled = false;
  std::vector<Bucket> buckets;  ///< An operation needs a token from each.
};

struct OperationLimit : Limit {
  struct Override : Limit {
    std::string name;  ///< `namespace_name`, or for `rpc`, `method`.
  };

  std::vector<Override> overrides;  ///< `namespace_overrides`, or for `rpc`, `method_overrides`.
};

struct CommandLimits {
  bool enabled = false;
  Limit total;
  Limit fallback;          ///< `default`.
  OperationLimit connect;  ///< Not in `client_command`.
  OperationLimit subscribe;
  OperationLimit unsubscribe;
  OperationLimit publish;
  OperationLimit history;
  OperationLimit presence;
  OperationLimit presence_stats;
  OperationLimit refresh;
  OperationLimit sub_refresh;
  OperationLimit rpc;
};

struct ErrorLimits {
  bool enabled = false;
  Limit total;
};

struct SharedCommandLimits : CommandLimits {
  struct Store : Redis {
    bool reuse_from_engine = false;
  };

  Store redis;
};

struct RateLimit {
  CommandLimits client_command;
  CommandLimits user_command;
  SharedCommandLimits redis_user_command;  ///< Has no `total`.
  ErrorLimits client_error;
};

struct Client {
  std::vector<std::string> allowed_origins;
  Token token;
  SubscriptionToken subscription_token;
  bool allow_anonymous_connect_without_token = false;
  bool disallow_anonymous_connection_tokens = false;
  std::string user_id_http_header;
  bool insecure = false;
  bool insecure_skip_token_signature_verify = false;

  Duration ping_interval = std::chrono::seconds{25};  ///< Negative: no pings.
  Duration pong_timeout = std::chrono::seconds{8};    ///< Negative: no pong expected.
  Duration expired_close_delay = std::chrono::seconds{25};
  Duration expired_sub_close_delay = std::chrono::seconds{25};
  Duration stale_close_delay = std::chrono::seconds{10};
  Duration presence_update_interval = std::chrono::seconds{27};
  Duration channel_position_check_delay = std::chrono::seconds{40};
  Duration channel_position_max_time_lag{};  ///< 0: off.

  std::int64_t channel_limit = 128;
  std::int64_t concurrency = 0;            ///< 0 or 1: one command at a time.
  std::int64_t connection_limit = 0;       ///< 0: none.
  std::int64_t user_connection_limit = 0;  ///< 0: none.
  std::int64_t connection_rate_limit = 0;  ///< Per second; 0: none.
  std::int64_t pending_connection_limit = 65'536;
  std::int64_t history_max_publication_limit = 300;
  std::int64_t recovery_max_publication_limit = 300;
  bool connect_include_server_time = false;
  PersonalChannel subscribe_to_user_personal_channel;
  ClientProxies proxy;
  RateLimit rate_limit;
  CodeTransforms<ToDisconnect> connect_code_to_unidirectional_disconnect;

  std::int64_t queue_max_size = 1024 * 1024;
  std::optional<std::int64_t> total_queue_max_size;
  std::int64_t queue_initial_cap = 2;
  Duration queue_shrink_delay = std::chrono::seconds{1};  ///< Negative: after every drain.
  std::int64_t max_messages_in_frame = 16;                ///< -1: all that are queued.
  Duration write_delay{};
  bool write_with_timer = false;
};

enum class RecoveryMode { stream, cache };

/// What a publication's data must be. `unset` asks only that it is not empty.
enum class DataFormat { unset, json, json_object, binary };

/// What becomes of a client that reads slower than a channel is published to.
enum class SlowConsumer { disconnect, latest };

/// The rules of one namespace, or of the channels outside any.
struct ChannelOptions {
  std::string name;  ///< Empty in `without_namespace`.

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

  bool has_history() const { return history_size > 0 && history_ttl > Duration::zero(); }
  bool has_medium_queue() const { return medium_queue || broadcast_delay > Duration::zero(); }
};

struct ChannelProxies {
  Proxy subscribe;
  Proxy publish;
  Proxy sub_refresh;
};

struct Channel {
  ChannelOptions without_namespace;
  std::vector<ChannelOptions> namespaces;  ///< They inherit nothing from `without_namespace`.
  Duration history_meta_ttl = std::chrono::hours{720};
  std::optional<std::int64_t> history_memory_limit;
  DataFormat publication_data_format = DataFormat::unset;
  std::int64_t max_publication_size = 0;  ///< Read it through Config::max_publication_bytes().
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
};

struct RpcPing {
  bool enabled = false;
  std::string method = "ping";
};

struct RpcOptions {
  std::string name;  ///< Empty in `without_namespace`.
  bool proxy_enabled = false;
  std::string proxy_name = kDefaultProxy;
};

struct Rpc {
  Proxy proxy;
  RpcOptions without_namespace;
  std::vector<RpcOptions> namespaces;
  std::string namespace_boundary = ":";
  RpcPing ping;
};

// Once loaded, a handler_prefix starts with a slash and, unless it is "/", does not end with one.

struct WebSocketOptions {
  std::string handler_prefix;
  std::int64_t message_size_limit = 64 * 1024;
  Duration write_timeout = std::chrono::seconds{1};
  bool compression = false;
  std::int64_t compression_level = 1;     ///< As zlib's, -1 to 9; or -2 for Huffman coding only.
  std::int64_t compression_min_size = 0;  ///< Only longer messages are compressed.
  std::int64_t decompressed_message_size_limit = 0;  ///< Read it through inflated_size_limit().

  std::int64_t inflated_size_limit() const {
    return decompressed_message_size_limit > 0 ? decompressed_message_size_limit
                                               : 10 * message_size_limit;
  }
};

struct WebSocket : WebSocketOptions {
  WebSocket() { handler_prefix = "/connection/websocket"; }

  bool disabled = false;
};

struct UniWebSocket : WebSocketOptions {
  UniWebSocket() { handler_prefix = "/connection/uni_websocket"; }

  bool enabled = false;
  bool join_push_messages = false;
  bool disable_disconnect_push = false;
  bool disable_closing_handshake = false;
};

/// A transport whose messages to the client are the body of one HTTP response.
struct HttpStream {
  explicit HttpStream(const char* path = "/") : handler_prefix{path} {}

  bool enabled = false;
  std::string handler_prefix;
  std::int64_t max_request_body_size = 64 * 1024;
  CodeTransforms<ToHttpResponse> connect_code_to_http_response;  ///< One-way transports only.
};

/// Served if `sse` or `http_stream` is enabled.
struct Emulation {
  std::string handler_prefix = "/emulation";
  std::int64_t max_request_body_size = 64 * 1024;
};

struct Init {
  bool enabled = false;
  std::string handler_prefix = "/connection/init";
};

/// How the server API reports a failed call: in the body of a 200, or by the HTTP status.
enum class ApiErrorMode { unset, transport };

struct HttpApi {
  bool disabled = false;
  std::string handler_prefix = "/api";
  std::string key;
  bool insecure = false;
  bool external = false;  ///< Moves the API from the internal listener to the external one.
  ApiErrorMode error_mode = ApiErrorMode::unset;
  std::optional<std::int64_t> max_request_body_size;
  std::int64_t max_batch_commands = 100'000;
  std::int64_t max_broadcast_channels = 1'000'000;
};

struct Health {
  bool enabled = false;
  std::string handler_prefix = "/health";
};

struct Prometheus {
  bool enabled = false;
  std::string handler_prefix = "/metrics";
  bool instrument_http_handlers = false;
  bool recovered_publications_histogram = false;
};

struct Admin {
  bool enabled = false;
  std::string handler_prefix;  ///< Once loaded, empty for the root.
  std::string password;
  std::string secret;
  bool insecure = false;
  bool external = false;  ///< Moves it from the internal listener to the external one.
};

/// What the application's backend is told, and where.
struct Events {
  bool enabled = false;
  std::string endpoint;
  std::string secret;              ///< `whsec_`, then the key in base64.
  std::vector<std::string> types;  ///< Empty: all.
  Duration grace = std::chrono::seconds{5};
  Duration node_timeout = std::chrono::seconds{30};
  Duration timeout = std::chrono::seconds{5};
  std::optional<std::int64_t> max_backlog_size;
  Tls tls;
};

struct Config {
  HttpServer http_server;
  Log log;
  Node node;
  Shutdown shutdown;
  std::string pid_file;
  BanStorage bans;
  Engine engine;
  Broker broker;
  PresenceManager presence_manager;
  Client client;
  Channel channel;
  Rpc rpc;
  std::vector<Proxy> proxies;
  WebSocket websocket;
  UniWebSocket uni_websocket;
  HttpStream sse{"/connection/sse"};
  HttpStream http_stream{"/connection/http_stream"};
  HttpStream uni_sse{"/connection/uni_sse"};
  HttpStream uni_http_stream{"/connection/uni_http_stream"};
  Emulation emulation;
  Init init;
  HttpApi http_api;
  Health health;
  Prometheus prometheus;
  Admin admin;
  Events events;

  const Engine& broker_half() const { return broker.enabled ? broker : engine; }
  const Engine& presence_half() const {
    return presence_manager.enabled ? presence_manager : engine;
  }

  std::size_t max_publication_bytes() const {
    constexpr std::int64_t kDefault = std::int64_t{4} << 20;
    return static_cast<std::size_t>(channel.max_publication_size > 0
                                        ? channel.max_publication_size
                                        : std::max(kDefault, client.queue_max_size));
  }
};

}  // namespace gyre::config
