// The options under `events`, and their rules.

#include "config/events.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/pem.hpp"
#include "config/schema/rows.hpp"
#include "config/schema/text.hpp"
#include "util/base64.hpp"

namespace gyre::config {
namespace {

void check_event_secret(std::string_view secret, Report& report) {
  constexpr std::string_view kPrefix = "whsec_";
  constexpr std::size_t kAdvisedBytes = 24;
  const char* remedy = "make one with: echo whsec_$(openssl rand -base64 32)";
  if (secret.empty()) return report.error("events.secret", "is missing", remedy);

  const std::string key =
      secret.starts_with(kPrefix) ? base64_decode(secret.substr(kPrefix.size())).value_or("") : "";
  if (key.empty()) {
    report.error("events.secret", "is not whsec_ followed by a key in base64", remedy);
  } else if (key.size() < kAdvisedBytes) {
    report.warn("events.secret", "has a key of fewer than 24 bytes", remedy);
  }
}

void check_event_types(const std::vector<std::string>& types, Report& report) {
  const std::vector<std::string> known{"connect",          "disconnect",     "subscribe",
                                       "unsubscribe",      "user_online",    "user_offline",
                                       "channel_occupied", "channel_vacated"};
  for (const std::string& type : types) {
    // That one is always sent, so naming it does no harm.
    if (type == "events_lost" || std::ranges::find(known, type) != known.end()) continue;
    report.error("events.types", shown(type) + " is not a type of event",
                 "choose from " + join(known, ", "));
  }
}

}  // namespace

void add_events(const Rows& rows, Events& in) {
  constexpr std::int64_t kSecond = Duration{std::chrono::seconds{1}}.count();
  OPTION(enabled, "Send [events](events.md) to the backend.");
  OPTION(endpoint,
         "The `http` or `https` URL. A user and password in it become Basic authorization.")
      .secret = Secret::in_url;
  OPTION(secret, "Signs each POST: `whsec_`, then the key in base64.").secret = Secret::opaque;
  OPTION(types, "The types to send. Empty: all.");
  OPTION(grace, "How long a user or channel may be gone without going offline or vacant.", kDelay);
  OPTION(node_timeout, "How long a node may be silent before its users and channels have left.",
         {kSecond, kHour});
  OPTION(timeout, "How long a POST may take.", {1, kHour});
  OPTION(max_backlog_size,
         "Bytes of events that may wait in each of the two queues. Empty: 1/32 of "
         "`node.memory_limit`, at most 64 MiB.",
         {1024, 1024 * kGiB});
  add_backend_tls(rows.under("tls"), in.tls);
}

void check_events(const Config& config, Report& report) {
  const Events& events = config.events;
  if (!events.enabled) return;
  // It may hold a password, and is never shown.
  if (!regex_matches("^https?://", events.endpoint)) {
    report.error("events.endpoint", events.endpoint.empty() ? "is missing" : "is not an HTTP URL",
                 "give a URL that starts with http:// or https://");
  }
  check_event_secret(events.secret, report);
  check_event_types(events.types, report);
  check_backend_tls(events.tls, events.endpoint, "events.tls.", report);

  if (config.broker_half().type == EngineType::nats &&
      config.presence_half().type != EngineType::redis) {
    report.warn("events.enabled",
                "without Redis, user_online, user_offline, channel_occupied, channel_vacated and "
                "online_users hold for each node alone, not for the cluster",
                "give the nodes a Redis as their presence_manager");
  }
}

}  // namespace gyre::config
