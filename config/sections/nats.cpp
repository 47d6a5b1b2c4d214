#include "config/sections/nats.hpp"

#include <cstddef>
#include <vector>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"

namespace gyre::config {
namespace {

/// A URL may hold a password or a token, so no message quotes it.
void check_nats_urls(const std::string& urls, const SectionReport& report) {
  const char* remedy =
      "write it like nats://user:password@host:4222 or tls://host:4222, with commas between "
      "servers and any odd character of the password percent-encoded";
  const std::string credentials = R"((([^\x00-\x20/%]|%[0-9a-f]{2})*@)?)";
  const std::string host = R"((\[[0-9a-f:.]+\]|[\w.-]+))";
  const std::string port =
      R"((:([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?)";
  const std::string server = "(?i)^((nats|tls|tcp)://)?" + credentials + host + port;

  std::vector<std::string> items = split(urls, ',');
  std::erase_if(items, [](const std::string& item) { return trim(item).empty(); });
  if (items.empty()) report.error("url", "names no server", remedy);
  for (std::size_t index = 0; index < items.size(); ++index) {
    const std::string item = items.size() > 1 ? "item " + std::to_string(index + 1) + ": " : "";
    const std::string_view url = trim(items[index]);
    if (regex_matches(server + "/?$", url)) continue;
    if (regex_matches("(?i)^wss?://", url)) {
      report.error("url", item + "asks for NATS over WebSocket, which Gyre does not have",
                   "give the server's client port, like nats://host:4222");
    } else if (!regex_matches(server + R"(([/?][^@\s/]*)$)", url)) {
      report.error("url", item + "is not a NATS server's URL", remedy);
    } else if (regex_matches(R"((?i)\?.*(tls|ssl))", url) && !lower(url).starts_with("tls://")) {
      report.error("url", item + "asks for TLS in its query", "start it with tls:// instead");
    } else {
      report.warn("url", item + "has a path or a query, which is ignored", "remove it");
    }
  }
}

void check_raw_mode(const Nats::RawMode& raw, const SectionReport& report) {
  report.require_enabled(!raw.prefix.empty() || !raw.channel_replacements.empty());
  if (!raw.enabled) return;
  if (regex_matches(R"([\x00-\x20]|^\.|\.\.)", raw.prefix)) {
    report.error("prefix", "cannot start a NATS subject",
                 "write it like events. with no space, and no dot at the start or after another");
  }
  for (const auto& [from, to] : raw.channel_replacements) {
    const char* name = "channel_replacements";
    if (from.empty()) report.error(name, "has an empty key", "give the text to replace");
    if (regex_matches(R"([\x00-\x20])", to)) {
      report.error(name, "would put a space or a control character in a subject", "remove it");
    }
  }
}

}  // namespace

void add_rows(const Rows& rows, Nats& in) {
  OPTION(url,
         "Lists the servers, separated by commas, each as `nats://[user:password@]host[:port]` or "
         "with `tls://`.")
      .secret(Secret::in_urls);
  OPTION(prefix, "Gyre's subjects start with this. Nodes with the same prefix form a cluster.")
      .protective();
  OPTION(dial_timeout, "Connecting to a server may take this long, with TLS and signing in.",
         kPositiveTime);
  OPTION(write_timeout, "Writing 64 KiB to the server may take this long.", kPositiveTime);
  OPTION(allow_wildcards, "Passes `*` and `>` in a subscription's channel to NATS as wildcards.");
  OPTION(raw_mode.enabled,
         "Sends bare payloads, so that any NATS client can publish. There are then no tags, client "
         "info, joins or leaves.");
  OPTION(raw_mode.prefix, "In raw mode, a subject is this text followed by the channel's name.");
  OPTION(raw_mode.channel_replacements,
         "In raw mode, each key in a channel's name becomes its value in the subject.");
  add_engine_tls_rows(rows.under("tls"), in.tls);
}

void validate(const Nats& nats, const SectionReport& report) {
  check_nats_urls(nats.url, report);
  validate_dial_tls(nats.tls, report.under("tls"));
  if (!regex_matches(R"(^[^\x00-\x20.*>]+(\.[^\x00-\x20.*>]+)*$)", nats.prefix)) {
    report.error("prefix", "is not a NATS subject",
                 "write words with a dot between each two, and no space, * or >");
  }
  check_raw_mode(nats.raw_mode, report.under("raw_mode"));
}

}  // namespace gyre::config
