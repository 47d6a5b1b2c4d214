#include <algorithm>
#include <array>
#include <cstddef>

#include "config/schema/rows.hpp"

namespace gyre::config {
namespace {

void add_engine_tls(const Rows& rows, Tls& in) {
  OPTION(enabled, "Speak TLS. Without it the other keys are not looked at.");
  OPTION(server_ca_pem, "Trust these certificates in place of the system's roots.");
  OPTION(server_name, "The name to ask for and to verify. Empty: the host.");
  OPTION(insecure_skip_verify, "Accept any certificate. For development.").risk =
      "lets anyone on the network path pose as that server, and read and forge messages";
  OPTION(cert_pem, "A certificate chain to show to the server.");
  OPTION(key_pem, "Its private key.").secret = Secret::opaque;
  OPTION(client_ca_pem, "No effect here.");
}

void add_redis_with_presence(const Rows& rows, Redis& in) {
  add_redis(rows, in);
  OPTION(presence_ttl,
         "How long the presence entries of a dead node last; more than "
         "`client.presence_update_interval`. Only in `engine` and `presence_manager`.",
         kPositiveTime);
}

void add_nats(const Rows& rows, Nats& in) {
  OPTION(url, "Servers, separated by commas: `nats://[user:password@]host[:port]`, or `tls://`.")
      .secret = Secret::in_urls;
  OPTION(prefix, "The start of every subject. Nodes with the same one form a cluster.");
  OPTION(dial_timeout, "How long connecting may take.", kPositiveTime);
  OPTION(write_timeout, "How long a write may take.", kPositiveTime);
  OPTION(allow_wildcards, "Let subscriptions hold `*` and `>`.");
  OPTION(raw_mode.enabled,
         "A message is the bare payload, so any NATS client can publish. There are then no tags, "
         "client info, joins or leaves.");
  OPTION(raw_mode.prefix, "What a subject has before the channel's name.");
  OPTION(raw_mode.channel_replacements,
         "Text in a channel's name, and what the subject has for it.");
  add_engine_tls(rows.under("tls"), in.tls);
}

// The names that `engine` takes are not the first of the enumeration, as choice() would need.
Choice engine_choice(EngineType* type) {
  static constexpr std::array kTypes{EngineType::memory, EngineType::redis, EngineType::sqlite};
  return {{"memory", "redis", "sqlite"},
          [type] {
            return static_cast<std::size_t>(std::ranges::find(kTypes, *type) - kTypes.begin());
          },
          [type](std::size_t index) { *type = kTypes.at(index); },
          false};
}

}  // namespace

void add_redis(const Rows& rows, Redis& in) {
  OPTION(address,
         "An [address](configuration.md#redis-addresses) for each shard, in a fixed order.")
      .secret = Secret::in_url;
  OPTION(
      cluster_address,
      "For each Cluster, some of its nodes: `host:port,host:port`. Replaces the other addresses.");
  OPTION(sentinel_address,
         "For each shard, its sentinels: `host:port,host:port`. Replaces `address`.");
  OPTION(sentinel_master_name, "The master's name among those sentinels.");
  OPTION(sentinel_user, "The ACL user for those sentinels.");
  OPTION(sentinel_password, "The password for them.").secret = Secret::remote_password;
  OPTION(sentinel_client_name, "The name that connections to them take.");
  OPTION(prefix, "The start of every key and topic. Nodes with the same one form a cluster.");
  OPTION(db, "The database's number. A Cluster has only 0.", kCount);
  OPTION(user, "The ACL user.");
  OPTION(password, "The password.").secret = Secret::remote_password;
  OPTION(client_name, "The name that connections take, for `CLIENT LIST`.");
  OPTION(connect_timeout, "How long connecting may take.", kPositiveTime);
  OPTION(io_timeout, "How long a call may take.", kPositiveTime);
  add_engine_tls(rows.under("tls"), in.tls);
  add_engine_tls(rows.under("sentinel_tls"), in.sentinel_tls);
}

void add_engines(const Rows& rows, Config& in) {
  rows.add("engine.type", engine_choice(&in.engine.type),
           "What carries publications and keeps history and presence. `memory` serves one node, "
           "and so does `sqlite`, which keeps history on disk.");
  OPTION(engine.sqlite.path,
         "The [history's file](sqlite.md). It is created, but its directory is not.");
  OPTION(broker.enabled, "Take publications and history from `engine` and give them to `broker`.");
  rows.add("broker.type", choice(&in.broker.type, {"memory", "redis", "nats"}),
           "What carries them. NATS keeps no history.");
  OPTION(presence_manager.enabled,
         "Take presence from `engine` and give it to `presence_manager`.");
  rows.add("presence_manager.type", choice(&in.presence_manager.type, {"memory", "redis"}),
           "What keeps it.");
  add_redis_with_presence(rows.under("engine.redis"), in.engine.redis);
  add_redis(rows.under("broker.redis"), in.broker.redis);
  add_nats(rows.under("broker.nats"), in.broker.nats);
  add_redis_with_presence(rows.under("presence_manager.redis"), in.presence_manager.redis);
}

}  // namespace gyre::config
