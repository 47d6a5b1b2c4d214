#include "config/sections/rate_limit.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <set>
#include <string_view>
#include <utility>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "config/sections/channel.hpp"

namespace gyre::config {
namespace {

constexpr const char* kLimitsNothing = "nothing would be limited";

/// The operations on a channel, whose limits a namespace can override.
constexpr std::pair<const char*, OperationLimit CommandLimits::*> kChannelOperations[] = {
    {"subscribe", &CommandLimits::subscribe},
    {"unsubscribe", &CommandLimits::unsubscribe},
    {"publish", &CommandLimits::publish},
    {"history", &CommandLimits::history},
    {"presence", &CommandLimits::presence},
    {"presence_stats", &CommandLimits::presence_stats},
    {"sub_refresh", &CommandLimits::sub_refresh},
    {"map_publish", &CommandLimits::map_publish},
    {"map_remove", &CommandLimits::map_remove},
    {"track", &CommandLimits::track},
    {"untrack", &CommandLimits::untrack},
};

void add_bucket(const Rows& rows, Bucket& in) {
  OPTION(rate, "Allows this many operations per `interval`. They may all come at once.",
         kPositiveCount);
  OPTION(interval, "An empty bucket refills in this time.", kPositiveTime);
}

void add_limit(const Rows& rows, Limit& in) {
  OPTION(enabled, "Applies this limit.");
  rows.add_list("buckets", in.buckets, add_bucket, "Every bucket must allow an operation.");
}

void add_namespace_override(const Rows& rows, OperationLimit::Override& in) {
  rows.add("namespace_name", &in.name, "Names an item of `channel.namespaces`.");
  add_limit(rows, in);
}

void add_method_override(const Rows& rows, OperationLimit::Override& in) {
  rows.add("method", &in.name, "Gives the RPC method's full name.");
  add_limit(rows, in);
}

void add_command_limits(const Rows& rows, CommandLimits& in) {
  add_limit(rows.under("default"), in.fallback);
  add_limit(rows.under("refresh"), in.refresh);
  for (const auto& [name, member] : kChannelOperations) {
    add_limit(rows.under(name), in.*member);
    rows.under(name).add_list(
        "namespace_overrides", (in.*member).overrides, add_namespace_override,
        "Each item replaces the buckets for one namespace. If it has none, `default` applies.");
  }
  add_limit(rows.under("rpc"), in.rpc);
  rows.add_list(
      "rpc.method_overrides", in.rpc.overrides, add_method_override,
      "Each item replaces the buckets for one method. If it has none, `default` applies.");
}

void check_buckets(const Limit& limit, const SectionReport& report) {
  std::size_t index = 0;
  for (const Bucket& bucket : limit.buckets) {
    const SectionReport item = report.item("buckets", std::to_string(index++));
    if (bucket.rate == 0) item.error("rate", "is missing", "give a count above 0");
    if (bucket.interval == Duration::zero()) {
      item.error("interval", "is missing", "give a duration, such as 1s");
    } else if (bucket.interval < std::chrono::milliseconds{1}) {
      item.error("interval", "is below a millisecond, so nothing would be limited",
                 "write it with its unit, such as 1s");
    }
  }
}

/// Checks one limiter, such as `client_command`, and all the limits in it.
class LimiterCheck {
 public:
  LimiterCheck(const CommandLimits& limiter, SectionReport report)
      : limiter_{limiter}, report_{std::move(report)} {}

  void run(const Channel& channel) {
    check_limit(limiter_.total, report_.under("total"));
    check_limit(limiter_.fallback, report_.under("default"));
    check_limit(limiter_.connect, report_.under("connect"));
    check_limit(limiter_.refresh, report_.under("refresh"));
    for (const auto& [name, member] : kChannelOperations) {
      check_operation(limiter_.*member, &channel, report_.under(name));
    }
    check_operation(limiter_.rpc, nullptr, report_.under("rpc"));
    report_.require_enabled(has_active_limit_, kLimitsNothing);
  }

 private:
  void check_limit(const Limit& limit, const SectionReport& report) {
    check_buckets(limit, report);
    if (!limiter_.enabled && report_.is_set("enabled")) return;  // It is off on purpose.
    report.require_enabled(!limit.buckets.empty(), kLimitsNothing);
    has_active_limit_ |= limit.enabled && !limit.buckets.empty();
  }

  /// The overrides name namespaces of `channel` or, if that is null, RPC methods.
  void check_operation(const OperationLimit& limit, const Channel* channel,
                       const SectionReport& report) {
    check_limit(limit, report);
    const char* list = channel != nullptr ? "namespace_overrides" : "method_overrides";
    const char* name_key = channel != nullptr ? "namespace_name" : "method";
    std::set<std::string_view> names;
    std::size_t index = 0;
    for (const OperationLimit::Override& entry : limit.overrides) {
      const SectionReport item = report.item(list, std::to_string(index++));
      if (entry.name.empty()) {
        item.error(name_key, "is missing", "say what the item is for");
      } else if (!names.insert(entry.name).second) {
        item.error(name_key, "is taken by an earlier item", "keep one");
      } else if (channel != nullptr &&
                 std::ranges::count(channel->namespaces, entry.name, &ChannelOptions::name) == 0) {
        item.error(name_key, quote_if_short(entry.name) + " is not a namespace",
                   "add it to channel.namespaces");
      }
      check_limit(entry, item);
    }
  }

  const CommandLimits& limiter_;
  SectionReport report_;
  bool has_active_limit_ = false;
};

}  // namespace

void add_rows(const Rows& section, RateLimit& in) {
  const Rows rows = section.protective();
  OPTION(client_command.enabled, "Limits the commands of each connection.");
  OPTION(user_command.enabled, "Limits the commands of each authenticated user on the node.");
  OPTION(redis_user_command.enabled,
         "Limits the commands of each authenticated user across all nodes, counted in Redis.");
  OPTION(redis_user_command.redis.reuse_from_engine,
         "Counts in the engine's Redis. Otherwise this section has the options of a "
         "[Redis](options.md#redis).");
  OPTION(client_error.enabled,
         "Closes a connection that gets too many error replies. Error 100 does not count.");
  add_limit(rows.under("client_command.total"), in.client_command.total);
  add_command_limits(rows.under("client_command"), in.client_command);
  add_limit(rows.under("user_command.total"), in.user_command.total);
  add_command_limits(rows.under("user_command"), in.user_command);
  add_limit(rows.under("user_command.connect"), in.user_command.connect);
  add_command_limits(rows.under("redis_user_command"), in.redis_user_command);
  add_limit(rows.under("redis_user_command.connect"), in.redis_user_command.connect);
  add_rows(rows.under("redis_user_command.redis"), in.redis_user_command.redis);
  add_limit(rows.under("client_error.total"), in.client_error.total);
}

void validate(const RateLimit& limits, const Channel& channel, const SectionReport& report) {
  LimiterCheck{limits.client_command, report.under("client_command")}.run(channel);
  LimiterCheck{limits.user_command, report.under("user_command")}.run(channel);
  LimiterCheck{limits.redis_user_command, report.under("redis_user_command")}.run(channel);
  const CommandLimits errors{.enabled = limits.client_error.enabled,
                             .total = limits.client_error.total};
  LimiterCheck{errors, report.under("client_error")}.run(channel);
}

}  // namespace gyre::config
