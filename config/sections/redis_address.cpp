#include <sys/un.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <boost/url/parse.hpp>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "config/sections/redis.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"
#include "util/url.hpp"

namespace gyre::config {
namespace {

namespace urls = boost::urls;

using Endpoint = RedisShard::Endpoint;
using ShardKind = RedisShard::Kind;

constexpr std::uint16_t kRedisPort = 6379;
constexpr std::uint16_t kSentinelPort = 26379;

constexpr const char* kHostAndPort =
    "write it like 10.0.0.1:6379, redis.internal:6379 or [::1]:6379";
constexpr const char* kUrlForm =
    "write it like redis://user:password@host:6379/0, with any odd character of the password "
    "percent-encoded";

constexpr const char* kQueryKeys =
    "the keys that count are addr, connect_timeout, io_timeout, tls_enabled, sentinel_master_name, "
    "sentinel_user, sentinel_password and sentinel_tls_enabled";

/// Thrown for one item of an address list.
struct BadAddress {
  std::string problem;
  std::string remedy;
};

/// Parses `host:port`, in which an empty host means this machine. The port is optional if it has a
/// default.
Endpoint parse_endpoint(std::string_view text, std::optional<std::uint16_t> port = std::nullopt) {
  if (const std::size_t colon = text.rfind(':');
      colon != std::string::npos && !text.ends_with(']')) {
    port = parse_integer<std::uint16_t>(text.substr(colon + 1));
    text = text.substr(0, colon);
  } else if (text.empty()) {
    throw BadAddress{"has no host", kHostAndPort};
  }
  if (port.value_or(0) == 0) throw BadAddress{"has no port from 1 to 65535", kHostAndPort};
  if (text.starts_with('[') && text.ends_with(']')) {
    text = text.substr(1, text.size() - 2);
    if (!urls::parse_ipv6_address({text.data(), text.size()})) {
      throw BadAddress{"has no IPv6 address between its brackets", kHostAndPort};
    }
  } else if (!regex_matches(R"(^[\w.-]{0,253}$)", text)) {
    throw BadAddress{"is not one host and port", kHostAndPort};
  }
  return {text.empty() ? "127.0.0.1" : lower(text), *port};
}

std::vector<Endpoint> parse_seeds(std::string_view text) {
  std::vector<Endpoint> seeds;
  for (const std::string& seed : split(text, ',')) seeds.push_back(parse_endpoint(trim(seed)));
  if (seeds.empty()) throw BadAddress{"has no host", kHostAndPort};
  return seeds;
}

/// Takes the host and port out of a URL and leaves a plain name there, so that parse_endpoint()
/// rather than Boost.URL says what is wrong with them. The last `@` before them ends the password.
std::string take_host_and_port(std::string& url) {
  const std::size_t start = url.find("://") + 3;
  const std::string authority = url.substr(start, url.find_first_of("/?#", start) - start);
  const std::size_t at = authority.rfind('@');
  url = escape_url(url.substr(0, start + at + 1) + "host" + url.substr(start + authority.size()));
  return authority.substr(at + 1);
}

/// Reads one URL into a shard, which already holds the values of the keys beside the address.
class UrlReader {
 public:
  UrlReader(const Redis& redis, RedisShard& shard) : redis_{redis}, shard_{shard} {}

  /// Returns the query keys that have no effect.
  std::vector<std::string> read(std::string text) {
    const std::string host_and_port = take_host_and_port(text);
    const auto url = urls::parse_uri(text);
    if (!url || url->has_fragment()) throw BadAddress{"is not a valid URL", kUrlForm};
    const std::string scheme = lower(std::string{url->scheme()});
    read_scheme(scheme);
    if (!url->user().empty()) shard_.data.user = url->user();
    if (url->has_password()) shard_.data.password = url->password();
    for (const auto& param : url->encoded_params()) {
      urls::encoding_opts as_in_forms;
      as_in_forms.space_as_plus = true;
      if (!param.key.empty()) read_param(param.key.decode(), param.value.decode(as_in_forms));
    }
    if (std::ranges::any_of(asked_for_tls_, [](const Tls* tls) { return !tls->enabled; })) {
      throw BadAddress{"asks for TLS with an unknown query key", "start it with rediss:// instead"};
    }
    decide_kind();
    if (scheme == "unix") {
      read_socket(host_and_port, url->path());
    } else {
      read_server(host_and_port, url->path());
    }
    if (db_in_query_ && *db_in_query_ != std::to_string(shard_.db)) {
      throw BadAddress{"has a db in its query, which is not used",
                       "put the number in the path, like redis://host:6379/3, or in the option db"};
    }
    return ignored_keys_;
  }

  bool has_unknown_key() const { return has_unknown_key_; }

 private:
  void read_scheme(const std::string& scheme) {
    if (!regex_matches(R"(^(tcp|unix|rediss?(\+sentinel|\+cluster)?)$)", scheme)) {
      throw BadAddress{"has an unknown scheme",
                       "start it with redis://, rediss://, redis+sentinel://, rediss+sentinel://, "
                       "redis+cluster:// or unix://"};
    }
    if (scheme.ends_with("+sentinel")) shard_.kind = ShardKind::sentinel;
    if (scheme.ends_with("+cluster")) shard_.kind = ShardKind::cluster;
    if (scheme.starts_with("rediss")) shard_.data.tls = tls_if(redis_.tls, true);
    if (scheme == "rediss+sentinel") shard_.sentinel.tls = tls_if(redis_.sentinel_tls, true);
  }

  void read_param(const std::string& key, const std::string& value) {
    if (key == "addr") {
      shard_.seeds.push_back(parse_endpoint(value));
    } else if (key == "connect_timeout") {
      shard_.connect_timeout = timeout(key, value);
    } else if (key == "io_timeout") {
      shard_.io_timeout = timeout(key, value);
    } else if (key == "tls_enabled") {
      shard_.data.tls = tls_if(redis_.tls, boolean(key, value));
    } else if (key == "sentinel_master_name") {
      shard_.master_name = value;
    } else if (key == "sentinel_user") {
      shard_.sentinel.user = value;
    } else if (key == "sentinel_password") {
      shard_.sentinel.password = value;
    } else if (key == "sentinel_tls_enabled") {
      shard_.sentinel.tls = tls_if(redis_.sentinel_tls, boolean(key, value));
    } else if (key == "force_resp2" || key == "replica_client_enabled") {
      if (boolean(key, value)) ignored_keys_.push_back(key);
    } else {
      read_unknown_param(key, value);
    }
  }

  /// A URL is often shared with other Redis clients, and each of those has keys of its own.
  void read_unknown_param(const std::string& key, const std::string& value) {
    if (key.find('@') != std::string::npos || regex_matches(R"(@.+:\d)", value)) {
      throw BadAddress{"seems to have a ? in its password", kUrlForm};
    }
    has_unknown_key_ = true;
    if (key == "db") db_in_query_ = value;
    if (regex_matches("(?i)tls|ssl", key) &&
        !regex_matches("(?i)^(0|f|false|no|off|(cert_)?none)$", value)) {
      asked_for_tls_.push_back(key.starts_with("sentinel") ? &shard_.sentinel.tls
                                                           : &shard_.data.tls);
    }
  }

  void decide_kind() {
    if (!shard_.master_name.empty()) {
      shard_.kind = ShardKind::sentinel;
    } else if (shard_.kind == ShardKind::sentinel) {
      throw BadAddress{"does not name the master", "add ?sentinel_master_name=NAME"};
    } else if (!shard_.seeds.empty()) {
      // Several servers that are not a Cluster would each hold a part of one stream.
      shard_.kind = ShardKind::cluster;
    }
  }

  void read_socket(const std::string& host, const std::string& path) {
    if (!host.empty() || path.size() < 2 || path.find('\0') != std::string::npos) {
      throw BadAddress{"has no absolute path", "write it like unix:///run/redis/redis.sock"};
    }
    if (path.size() >= sizeof(sockaddr_un::sun_path)) {
      throw BadAddress{"has a path too long for a socket", "keep it to 107 bytes"};
    }
    if (shard_.kind != ShardKind::single) {
      throw BadAddress{"is a socket, which serves neither Sentinel nor Cluster", kUrlForm};
    }
    shard_.seeds = {{path, 0}};
  }

  void read_server(const std::string& host_and_port, const std::string& path) {
    const std::uint16_t port = shard_.kind == ShardKind::sentinel ? kSentinelPort : kRedisPort;
    shard_.seeds.insert(shard_.seeds.begin(), parse_endpoint(host_and_port, port));
    if (path.size() < 2) return;
    const auto db = parse_integer<std::int32_t>(path.substr(1));
    if (db.value_or(-1) < 0) throw BadAddress{"has a path that is no database's number", kUrlForm};
    shard_.db = *db;
  }

  /// A URL can turn TLS on or off. The keys of the TLS section apply only if that is enabled too.
  static Tls tls_if(const Tls& section, bool on) {
    return on && section.enabled ? section : Tls{.enabled = on};
  }

  static bool boolean(const std::string& key, const std::string& value) {
    if (const auto parsed = parse_bool(value)) return *parsed;
    throw BadAddress{"its " + key + " is not a boolean", "write true or false"};
  }

  static Duration timeout(const std::string& key, const std::string& value) {
    const Duration parsed = parse_duration(value).value_or(Duration{});
    if (parsed.count() >= kPositiveTime.min && parsed.count() <= kPositiveTime.max) return parsed;
    throw BadAddress{"its " + key + " is not a duration above 0", "write it like 500ms or 2s"};
  }

  const Redis& redis_;
  RedisShard& shard_;
  std::vector<std::string> ignored_keys_;
  bool has_unknown_key_ = false;
  std::vector<const Tls*> asked_for_tls_;  // The connections that an unknown key would protect.
  std::optional<std::string> db_in_query_;
};

bool is_same_shard(const RedisShard& one, const RedisShard& other) {
  return one.db == other.db && one.master_name == other.master_name &&
         std::ranges::find_first_of(one.seeds, other.seeds) != one.seeds.end();
}

/// Turns the addresses of one Redis section into shards, and checks the keys that go with them.
class ShardResolver {
 public:
  ShardResolver(Redis& redis, const SectionReport& report) : redis_{redis}, report_{report} {}

  void run() {
    const std::vector<std::string> default_address = Redis{}.address;
    const bool has_address = !redis_.address.empty() && redis_.address != default_address;
    if (!redis_.cluster_address.empty()) {
      if (has_address) warn_of_unused("address", "cluster_address");
      if (!redis_.sentinel_address.empty()) warn_of_unused("sentinel_address", "cluster_address");
      add_each("cluster_address", redis_.cluster_address, ShardKind::cluster);
    } else if (!redis_.sentinel_address.empty()) {
      if (has_address) warn_of_unused("address", "sentinel_address");
      if (redis_.sentinel_master_name.empty()) {
        report_.error("sentinel_master_name", "is needed with sentinel_address",
                      "give the name under which the sentinels watch the master");
      }
      add_each("sentinel_address", redis_.sentinel_address, ShardKind::sentinel);
    } else {
      add_each("address", has_address ? redis_.address : default_address, ShardKind::single);
    }
    if (redis_.sentinel_address.empty()) check_unread_sentinel_keys();
    check_unread_tls("tls", redis_.tls, &RedisShard::data);
    check_unread_tls("sentinel_tls", redis_.sentinel_tls, &RedisShard::sentinel);
  }

 private:
  /// Adds a shard for each item of the list `name`. A URL may ask for another `kind`.
  void add_each(const char* name, const std::vector<std::string>& items, ShardKind kind) {
    key_ = report_.key(name);
    if (report_.whole().has_error(key_)) return;
    for (std::size_t index = 0; index < items.size(); ++index) {
      item_ = items.size() > 1 ? "item " + std::to_string(index + 1) + ": " : "";
      RedisShard shard{.kind = kind,
                       .data = {redis_.user, redis_.password, redis_.client_name, redis_.tls},
                       .db = redis_.db,
                       .connect_timeout = redis_.connect_timeout,
                       .io_timeout = redis_.io_timeout};
      try {
        read_item(trim(items[index]), shard);
        add(std::move(shard));
      } catch (const BadAddress& bad) {
        report_item(Severity::error, bad.problem, bad.remedy);
      }
    }
  }

  void add(RedisShard shard) {
    if (shard.kind == ShardKind::cluster && shard.db != 0) {
      throw BadAddress{"is a Cluster, which has only database 0",
                       "remove db, and keep installations apart by prefix"};
    }
    if (std::ranges::any_of(redis_.shards,
                            [&](const RedisShard& other) { return is_same_shard(shard, other); })) {
      throw BadAddress{"is the same shard as an earlier item", "list each shard once"};
    }
    redis_.shards.push_back(std::move(shard));
  }

  void read_item(std::string_view text, RedisShard& shard) {
    if (shard.kind == ShardKind::sentinel) {
      shard.master_name = redis_.sentinel_master_name;
      shard.sentinel = {redis_.sentinel_user, redis_.sentinel_password, redis_.sentinel_client_name,
                        redis_.sentinel_tls};
    }
    if (shard.kind != ShardKind::single) {
      shard.seeds = parse_seeds(text);
    } else if (text.find("://") == std::string::npos) {
      shard.seeds = {parse_endpoint(text)};
    } else {
      UrlReader reader{redis_, shard};
      for (const std::string& key : reader.read(std::string{text})) {
        report_item(Severity::note, "its " + key + " has no effect in Gyre", "it can be removed");
      }
      // The key is not named, because it may be a part of a password.
      if (reader.has_unknown_key()) {
        report_item(Severity::warning, "has an unknown query key, which is ignored", kQueryKeys);
      }
    }
  }

  void check_unread_sentinel_keys() {
    const bool tls_in_use = speaks_tls(&RedisShard::sentinel);
    if (redis_.sentinel_tls.enabled && !tls_in_use &&
        std::ranges::count(redis_.shards, ShardKind::sentinel, &RedisShard::kind) > 0) {
      report_.error("sentinel_tls.enabled",
                    "does not apply to a URL, so the sentinels would be reached without TLS",
                    "add sentinel_tls_enabled=true to the address's query");
    }
    for (const auto& [name, is_set] :
         {std::pair{"sentinel_master_name", !redis_.sentinel_master_name.empty()},
          {"sentinel_user", !redis_.sentinel_user.empty()},
          {"sentinel_password", !redis_.sentinel_password.empty()},
          {"sentinel_client_name", !redis_.sentinel_client_name.empty()},
          {"sentinel_tls.enabled", redis_.sentinel_tls.enabled && !tls_in_use}}) {
      if (!is_set) continue;
      report_.warn(name, "is read only with sentinel_address",
                   "set that, or remove it; a URL takes such settings in its query");
    }
  }

  void check_unread_tls(const std::string& name, const Tls& tls,
                        RedisShard::ConnectOptions RedisShard::* side) {
    const bool has_settings = !tls.server_ca_pem.empty() || !tls.cert_pem.empty() ||
                              !tls.server_name.empty() || tls.insecure_skip_verify;
    // If no source mentions the switch, validate_dial_tls() refuses it.
    const std::string key = name + ".enabled";
    if (tls.enabled || !has_settings || !speaks_tls(side) || !report_.is_set(key)) return;
    report_.warn(key, "is off, so the address's TLS does without the keys beside it", "set it");
  }

  bool speaks_tls(RedisShard::ConnectOptions RedisShard::* side) const {
    return std::ranges::any_of(redis_.shards,
                               [&](const RedisShard& shard) { return (shard.*side).tls.enabled; });
  }

  void warn_of_unused(const char* name, const std::string& by) {
    report_.warn(name, "is not used, as " + by + " is set", "remove one of the two");
  }

  /// Gives the origin explicitly. Otherwise the report would keep only the first item's error.
  void report_item(Severity severity, const std::string& problem, const std::string& remedy) {
    report_.whole().add({severity, report_.whole().origin_of(key_), key_, item_ + problem, remedy});
  }

  Redis& redis_;
  const SectionReport& report_;
  std::string key_;   // The key of the list that is being read.
  std::string item_;  // How messages name the item being read.
};

}  // namespace

void resolve_shards(Redis& redis, const SectionReport& report) {
  ShardResolver{redis, report}.run();
}

}  // namespace gyre::config
