#include "config/sections/events.hpp"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "util/base64.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

void check_event_secret(std::string_view secret, const SectionReport& report) {
  constexpr std::string_view kPrefix = "whsec_";
  constexpr std::size_t kAdvisedBytes = 24;
  const char* remedy = "make one with: echo whsec_$(openssl rand -base64 32)";
  if (secret.empty()) return report.error("secret", "is missing", remedy);

  const std::string key =
      secret.starts_with(kPrefix) ? base64_decode(secret.substr(kPrefix.size())).value_or("") : "";
  if (key.empty()) {
    report.error("secret", "is not whsec_ followed by a key in base64", remedy);
  } else if (key.size() < kAdvisedBytes) {
    report.warn("secret", "has a key of fewer than 24 bytes", remedy);
  }
}

void check_event_types(const std::vector<std::string>& types, const SectionReport& report) {
  const std::vector<std::string> known{"connect",          "disconnect",     "subscribe",
                                       "unsubscribe",      "user_online",    "user_offline",
                                       "channel_occupied", "channel_vacated"};
  for (const std::string& type : types) {
    // `events_lost` is always sent, so naming it does no harm.
    if (type == "events_lost" || std::ranges::find(known, type) != known.end()) continue;
    report.error("types", quote_if_short(type) + " is not a type of event",
                 "choose from " + join(known, ", "));
  }
}

}  // namespace

void add_rows(const Rows& rows, Events& in) {
  constexpr std::int64_t kSecond = Duration{std::chrono::seconds{1}}.count();
  OPTION(enabled, "Sends [events](events.md) to the backend.");
  OPTION(endpoint,
         "Events are posted to this `http` or `https` URL. A user and password in it become Basic "
         "authorization.")
      .secret(Secret::in_url);
  OPTION(secret, "This secret signs each POST. It is `whsec_` followed by a key in base64.")
      .secret(Secret::opaque)
      .protective();
  OPTION(types, "Only these types of event are sent. By default all are.");
  OPTION(grace,
         "A user counts as offline, or a channel as vacated, after this long without a connection.",
         kDelay);
  OPTION(node_timeout,
         "The users and channels of a node count as gone when it has been silent for this long.",
         {kSecond, kHour});
  OPTION(timeout, "A POST that takes longer than this fails, and is repeated.", {1, kHour});
  OPTION(max_backlog_size,
         "Limits the bytes in each of the two queues of unsent events. The default is 1/32 of "
         "`node.memory_limit`, at most 64 MiB.",
         {1024, 1024 * kGiB});
  add_backend_tls_rows(rows.under("tls"), in.tls);
}

void validate(const Events& events, const SectionReport& report) {
  report.require_enabled(!events.endpoint.empty(), "the backend would never be called");
  if (!events.enabled) return;
  // The endpoint may hold a password, so no message quotes it.
  if (!regex_matches("^https?://", events.endpoint)) {
    report.error("endpoint", events.endpoint.empty() ? "is missing" : "is not an HTTP URL",
                 "give a URL that starts with http:// or https://");
  }
  check_event_secret(events.secret, report);
  check_event_types(events.types, report);
  validate_backend_tls(events.tls, events.endpoint, report.under("tls"));
}

}  // namespace gyre::config
