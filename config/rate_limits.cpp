#include "config/rate_limits.hpp"

#include <algorithm>
#include <set>

#include "config/schema/options.hpp"
#include "config/schema/text.hpp"

namespace gyre::config {
namespace {

void check_buckets(const Limit& limit, const std::string& key, Report& report) {
  std::size_t index = 0;
  for (const Bucket& bucket : limit.buckets) {
    const std::string item = item_key(key + ".buckets", std::to_string(index++));
    if (bucket.rate == 0) report.error(item + ".rate", "is missing", "give a count above 0");
    if (bucket.interval == Duration::zero()) {
      report.error(item + ".interval", "is missing", "give a duration, such as 1s");
    } else if (bucket.interval < std::chrono::milliseconds{1}) {
      report.error(item + ".interval", "is below a millisecond, so nothing would be limited",
                   "write it with its unit, such as 1s");
    }
  }
}

/// The overrides are of channel namespaces, or with no `channel`, of RPC methods.
void check_operation(const OperationLimit& limit, const std::string& key, const Channel* channel,
                     Report& report) {
  check_buckets(limit, key, report);
  const std::string list =
      key + (channel != nullptr ? ".namespace_overrides" : ".method_overrides");
  std::set<std::string_view> names;
  std::size_t index = 0;
  for (const OperationLimit::Override& special : limit.overrides) {
    const std::string item = item_key(list, std::to_string(index++));
    const std::string name_key = item + (channel != nullptr ? ".namespace_name" : ".method");
    if (special.name.empty()) {
      report.error(name_key, "is missing", "say what the item is for");
    } else if (!names.insert(special.name).second) {
      report.error(name_key, "is taken by an earlier item", "keep one");
    } else if (channel != nullptr &&
               std::ranges::count(channel->namespaces, special.name, &ChannelOptions::name) == 0) {
      report.error(name_key, shown(special.name) + " is not a namespace",
                   "add it to channel.namespaces");
    }
    check_buckets(special, item, report);
  }
}

void check_commands(const CommandLimits& limits, const std::string& prefix, const Channel& channel,
                    Report& report) {
  check_buckets(limits.total, prefix + "total", report);
  check_buckets(limits.fallback, prefix + "default", report);
  check_buckets(limits.connect, prefix + "connect", report);
  check_buckets(limits.refresh, prefix + "refresh", report);
  for (const auto& [name, member] : kChannelOperations) {
    check_operation(limits.*member, prefix + name, &channel, report);
  }
  check_operation(limits.rpc, prefix + "rpc", nullptr, report);
}

}  // namespace

void check_rate_limits(const Config& config, Report& report) {
  const RateLimit& limits = config.client.rate_limit;
  check_commands(limits.client_command, "client.rate_limit.client_command.", config.channel,
                 report);
  check_commands(limits.user_command, "client.rate_limit.user_command.", config.channel, report);
  check_commands(limits.redis_user_command, "client.rate_limit.redis_user_command.", config.channel,
                 report);
  check_buckets(limits.client_error.total, "client.rate_limit.client_error.total", report);
}

}  // namespace gyre::config
