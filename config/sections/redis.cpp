#include "config/sections/redis.hpp"

#include <utility>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "util/regex.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, Redis& in) {
  OPTION(address,
         "An [address](configuration.md#redis-addresses) for each shard, in a fixed order.")
      .secret(Secret::in_url);
  OPTION(
      cluster_address,
      "For each Cluster, some of its nodes: `host:port,host:port`. Replaces the other addresses.");
  OPTION(sentinel_address,
         "For each shard, its sentinels: `host:port,host:port`. Replaces `address`.");
  OPTION(sentinel_master_name, "The master's name among those sentinels.");
  OPTION(sentinel_user, "The ACL user for those sentinels.");
  OPTION(sentinel_password, "The password for them.").secret(Secret::remote_password);
  OPTION(sentinel_client_name, "The name that connections to them take.");
  OPTION(prefix, "The start of every key and topic. Nodes with the same one form a cluster.")
      .protective();
  OPTION(db, "The database's number. A Cluster has only 0.", kCount).protective();
  OPTION(user, "The ACL user.");
  OPTION(password, "The password.").secret(Secret::remote_password);
  OPTION(client_name, "The name that connections take, for `CLIENT LIST`.");
  OPTION(connect_timeout, "How long connecting may take.", kPositiveTime);
  OPTION(io_timeout, "How long a call may take.", kPositiveTime);
  add_engine_tls_rows(rows.under("tls"), in.tls);
  add_engine_tls_rows(rows.under("sentinel_tls"), in.sentinel_tls);
}

void add_rows_with_presence(const Rows& rows, Redis& in) {
  add_rows(rows, in);
  OPTION(presence_ttl,
         "How long the presence entries of a dead node last; more than "
         "`client.presence_update_interval`. Only in `engine` and `presence_manager`.",
         kPositiveTime);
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
