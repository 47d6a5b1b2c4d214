#include "config/channels.hpp"

#include <utility>

#include "config/schema/options.hpp"
#include "config/schema/text.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

constexpr Duration kZero{};

void check_whole_seconds(const std::string& key, Duration value, Report& report) {
  if (value % std::chrono::seconds{1} == kZero) return;
  report.error(key, format_duration(value) + " is not a whole number of seconds",
               "write it like \"300s\"");
}

/// The rules for one set of channel options, whose keys start with `prefix`.
class ChannelCheck {
 public:
  ChannelCheck(const Channel& channel, const ChannelOptions& options, std::string prefix,
               Report& report)
      : channel_{channel}, options_{options}, prefix_{std::move(prefix)}, report_{report} {}

  void run() {
    check_history();
    check_recovery();
    check_patterns();
    check_medium();
    check_batching();
    check_slow_consumer();
  }

 private:
  void check_history() {
    const bool sized = options_.history_size > 0;
    const bool timed = options_.history_ttl > kZero;
    if (sized && !timed) fail("history_ttl", "is needed with history_size", "set both or neither");
    if (timed && !sized) fail("history_size", "is needed with history_ttl", "set both or neither");
    check_whole_seconds(prefix_ + "history_ttl", options_.history_ttl, report_);
    check_whole_seconds(prefix_ + "history_meta_ttl", options_.history_meta_ttl, report_);
    check_whole_seconds(prefix_ + "idempotent_result_ttl", options_.idempotent_result_ttl, report_);
    if (const Duration meta_ttl = channel_.meta_ttl_of(options_); options_.history_ttl > meta_ttl) {
      fail("history_ttl",
           format_duration(options_.history_ttl) + " outlasts the stream's offset and epoch",
           "lower it, or raise history_meta_ttl, now " + format_duration(meta_ttl));
    }
  }

  void check_recovery() {
    if (options_.force_recovery && options_.history_size == 0 && options_.history_ttl == kZero) {
      fail("force_recovery", "has no history to recover from", "set history_size and history_ttl");
    }
    if (options_.auto_cache_recover &&
        !(options_.force_recovery && options_.force_recovery_mode == RecoveryMode::cache)) {
      fail("auto_cache_recover", "works only with forced recovery in cache mode",
           "set force_recovery, and force_recovery_mode to cache");
    }
  }

  void check_patterns() {
    if (std::string cause; !Regex::compile(options_.channel_regex, cause)) {
      fail("channel_regex", "does not compile (" + cause + ")", "write it in RE2's syntax");
    }
    for (const std::string& type : options_.allowed_delta_types) {
      if (type == "fossil") continue;
      fail("allowed_delta_types", shown(type) + " is not a delta type", "there is only fossil");
    }
  }

  void check_medium() {
    if (!options_.has_medium_queue() &&
        options_.medium_queue_max_size != ChannelOptions{}.medium_queue_max_size) {
      fail("medium_queue_max_size", "limits a queue that is off", "set medium_queue, or remove it");
    }
    if (options_.broadcast_delay == kZero) return;
    rule_out("broadcast_delay", "skips publications",
             {{"force_positioning", options_.force_positioning},
              {"allow_positioning", options_.allow_positioning},
              {"force_recovery", options_.force_recovery},
              {"allow_recovery", options_.allow_recovery}});
  }

  void check_slow_consumer() {
    if (options_.slow_consumer != SlowConsumer::latest) return;
    rule_out("slow_consumer", "skips publications",
             {{"force_positioning", options_.force_positioning},
              {"allow_positioning", options_.allow_positioning},
              {"force_recovery", options_.force_recovery},
              {"allow_recovery", options_.allow_recovery},
              {"allowed_delta_types", !options_.allowed_delta_types.empty()},
              {"delta_publish", options_.delta_publish}});
  }

  void check_batching() {
    if (!options_.batch_flush_latest) return;
    rule_out("batch_flush_latest", "skips the publications that deltas build on",
             {{"allowed_delta_types", !options_.allowed_delta_types.empty()},
              {"delta_publish", options_.delta_publish}});
    if (options_.batch_max_delay == kZero && options_.batch_max_size != 1) {
      fail("batch_flush_latest",
           options_.batch_max_size == 0
               ? "has no batch to flush"
               : "holds one publication at a time, so batch_max_size is never reached",
           "set batch_max_delay");
    }
  }

  void rule_out(const char* name, const std::string& because,
                std::initializer_list<std::pair<const char*, bool>> others) {
    std::vector<std::string> set;
    for (const auto& [other, is_set] : others) {
      if (is_set) set.emplace_back(other);
    }
    if (set.empty()) return;
    fail(name, because + ", so it cannot be combined with " + join(set, " or "),
         "remove one or the other");
  }

  void fail(const char* name, std::string problem, std::string remedy) {
    report_.error(prefix_ + name, std::move(problem), std::move(remedy));
  }

  const Channel& channel_;
  const ChannelOptions& options_;
  std::string prefix_;
  Report& report_;
};

}  // namespace

void check_channels(const Channel& channel, Report& report) {
  check_whole_seconds("channel.history_meta_ttl", channel.history_meta_ttl, report);
  for (const auto& [key, mark] : {std::pair{"channel.private_prefix", &channel.private_prefix},
                                  {"channel.namespace_boundary", &channel.namespace_boundary},
                                  {"channel.user_boundary", &channel.user_boundary},
                                  {"channel.user_separator", &channel.user_separator}}) {
    if (mark->empty()) report.error(key, "is empty", "give it at least one character");
  }
  ChannelCheck{channel, channel.without_namespace, std::string{kWithoutNamespaceKey}.append("."),
               report}
      .run();

  for (const ChannelOptions& options : channel.namespaces) {
    ChannelCheck{channel, options, item_key(kNamespacesKey, options.name) + '.', report}.run();
  }
}

}  // namespace gyre::config
