#include "config/clients.hpp"

#include <set>

#include "config/origin_pattern.hpp"
#include "config/schema/options.hpp"
#include "config/schema/text.hpp"

namespace gyre::config {
namespace {

void check_personal_channel(const Config& config, Report& report) {
  const std::string prefix = "client.subscribe_to_user_personal_channel.";
  const PersonalChannel& personal = config.client.subscribe_to_user_personal_channel;
  const std::string& name = personal.personal_channel_namespace;
  const ChannelOptions* options = &config.channel.without_namespace;
  std::string options_key{kWithoutNamespaceKey};
  if (personal.enabled && !name.empty()) {
    options = nullptr;
    options_key = item_key(kNamespacesKey, name);
    for (const ChannelOptions& candidate : config.channel.namespaces) {
      if (candidate.name == name) options = &candidate;
    }
  }
  if (options == nullptr) {
    report.error(prefix + "personal_channel_namespace", shown(name) + " is not a namespace",
                 "add it to channel.namespaces");
  } else if (personal.single_connection && !options->presence) {
    report.error(prefix + "single_connection", "finds a user's connections through presence",
                 "set " + options_key + ".presence");
  }
}

void check_origins(const std::vector<std::string>& patterns, Report& report) {
  const std::string key = "client.allowed_origins";
  for (const std::string& pattern : patterns) {
    const std::string quoted = '"' + pattern + '"';
    if (std::string cause; !compile_origin_pattern(pattern, cause)) {
      report.error(key, (quoted + " is not a pattern: ").append(cause),
                   "escape it with a backslash");
    } else if (const auto remedy = remedy_for_loose_wildcard(pattern)) {
      report.error(key, quoted + " also matches domains that anyone can register", *remedy);
    } else if (regex_matches(R"([A-Z\s"]|/$|^[^{]*,|^[\w.-]+[.:][\w.:-]+$)", pattern)) {
      report.warn(key, quoted + " matches no origin that a browser sends",
                  "write one per item, in lower case, like https://example.com:8443");
    }
  }
}

/// What the two kinds of transform differ in.
void check_target(const ToDisconnect& to, const std::string& prefix, Report& report) {
  if (to.code == 0) report.error(prefix + "code", "is missing", "give the disconnect's code");
  if (!regex_matches(R"(^[[:ascii:]]{1,123}$)", to.reason)) {
    report.error(prefix + "reason", to.reason.empty() ? "is missing" : "does not fit a close frame",
                 "write 1 to 123 ASCII characters");
  }
}

void check_target(const ToHttpResponse& to, const std::string& prefix, Report& report) {
  if (to.status_code == 0)
    report.error(prefix + "status_code", "is missing", "give the HTTP status");
}

template <class To>
void check_transforms(const CodeTransforms<To>& section, const std::string& key, Report& report) {
  std::set<std::int64_t> codes;
  std::size_t index = 0;
  for (const auto& [code, to] : section.transforms) {
    const std::string item = item_key(key + ".transforms", std::to_string(index++));
    if (code == 0) {
      report.error(item + ".code", "is missing", "give the code that the item is for");
    } else if (!codes.insert(code).second) {
      report.error(item + ".code", "is taken by an earlier item", "keep one");
    }
    check_target(to, item + ".to.", report);
  }
}

void check_client(const Client& client, Report& report) {
  check_origins(client.allowed_origins, report);
  check_transforms(client.connect_code_to_unidirectional_disconnect,
                   "client.connect_code_to_unidirectional_disconnect", report);
  if (client.pong_timeout >= client.ping_interval) {
    const std::string ping = format_duration(client.ping_interval);
    const std::string pong = format_duration(client.pong_timeout);
    if (report.is_set("client.pong_timeout")) {
      report.error("client.pong_timeout", pong + " does not end before the next ping",
                   "set it below client.ping_interval, now " + ping);
    } else {
      report.error("client.ping_interval", ping + " is not above client.pong_timeout, now " + pong,
                   "raise it, or set client.pong_timeout below it");
    }
  }
  if (client.total_queue_max_size && *client.total_queue_max_size < client.queue_max_size) {
    report.warn("client.total_queue_max_size",
                "is below client.queue_max_size, so one slow client is disconnected at this size",
                "raise it to at least " + std::to_string(client.queue_max_size));
  }
  if (client.write_with_timer && client.write_delay == Duration::zero()) {
    report.error("client.write_with_timer", "has no delay to time",
                 "set client.write_delay, or remove it");
  }
  if (!client.user_id_http_header.empty() && !is_header_name(client.user_id_http_header)) {
    report.error("client.user_id_http_header", "is not a header's name", "write it like X-User-Id");
  }
}

}  // namespace

void check_clients(const Config& config, Report& report) {
  check_transforms(config.uni_sse.connect_code_to_http_response,
                   "uni_sse.connect_code_to_http_response", report);
  check_transforms(config.uni_http_stream.connect_code_to_http_response,
                   "uni_http_stream.connect_code_to_http_response", report);
  check_client(config.client, report);
  check_personal_channel(config, report);
}

}  // namespace gyre::config
