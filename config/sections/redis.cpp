#include "config/sections/redis.hpp"

#include <utility>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "util/regex.hpp"

namespace gyre::config {

void add_rows_without_prefix(const Rows& rows, Redis& in) {
  OPTION(address,
         "Lists one [address](configuration.md#redis-addresses) for each shard, in the same order "
         "on every node.")
      .secret(Secret::in_url);
  OPTION(cluster_address,
         "Lists some nodes of each Redis Cluster, as `host:port,host:port`. It overrides the other "
         "addresses.");
  OPTION(sentinel_address,
         "Lists the sentinels of each shard, as `host:port,host:port`. It overrides `address`.");
  OPTION(sentinel_master_name,
         "The sentinels of `sentinel_address` know the master by this name. A URL has it, and the "
         "sentinels' user and password, in its query.");
  OPTION(sentinel_user, "Gyre signs in to the sentinels as this ACL user.");
  OPTION(sentinel_password, "Gyre signs in to the sentinels with this password.")
      .secret(Secret::remote_password);
  OPTION(sentinel_client_name, "Connections to the sentinels have this name in `CLIENT LIST`.");
  OPTION(db, "Selects the database. A Redis Cluster has only 0.", kCount).protective();
  OPTION(user, "Gyre signs in as this ACL user.");
  OPTION(password, "Gyre signs in with this password.").secret(Secret::remote_password);
  OPTION(client_name, "Connections have this name in `CLIENT LIST`.");
  OPTION(connect_timeout, "Connecting to Redis may take this long.", kPositiveTime);
  OPTION(io_timeout, "A call to Redis may take this long.", kPositiveTime);
  add_engine_tls_rows(rows.under("tls"), in.tls);
  add_engine_tls_rows(rows.under("sentinel_tls"), in.sentinel_tls);
}

void add_rows(const Rows& rows, Redis& in) {
  add_rows_without_prefix(rows, in);
  OPTION(
      prefix,
      "Every key and topic starts with this. Nodes with the same prefix and `db` form a cluster.")
      .protective();
}

void add_rows_with_presence(const Rows& rows, Redis& in) {
  add_rows(rows, in);
  OPTION(presence_ttl,
         "A presence entry lasts this long after its last renewal, so it must exceed "
         "`client.presence_update_interval`. Only `engine` and `presence_manager` have it.",
         kPositiveTime);
}

void add_rows_with_maps(const Rows& rows, Redis& in) {
  add_rows(rows, in);
  OPTION(cleanup_interval,
         "The node looks for expired keys this often. If it is negative, it leaves that to the "
         "other nodes.",
         kSignedTime);
  OPTION(cleanup_batch_size, "One call to Redis removes at most this many expired keys of a map.",
         {0, 10'000});
  OPTION(idempotent_result_ttl, "If set, it replaces each map namespace's option of that name.",
         kTime);
  OPTION(skip_pub_sub, "Stores changes, and delivers none to subscribers.");
}

void validate(const Redis& redis, const SectionReport& report) {
  report.require_not_empty("prefix", redis.prefix);
  if (redis.prefix.find_first_of("{}") != std::string::npos) {
    report.error("prefix", "has a brace, which a Cluster would take for a hash tag",
                 "leave out { and }");
  }
  for (const auto& [name, value] : {std::pair{"client_name", &redis.client_name},
                                    {"sentinel_client_name", &redis.sentinel_client_name}}) {
    if (regex_matches("^[!-~]*$", *value)) continue;
    report.error(name, "is not a name that Redis takes", "write ASCII without spaces");
  }
  validate_dial_tls(redis.tls, report.under("tls"));
  validate_dial_tls(redis.sentinel_tls, report.under("sentinel_tls"));
}

}  // namespace gyre::config
