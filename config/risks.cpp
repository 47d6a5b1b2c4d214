#include "config/risks.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include "config/in_effect.hpp"
#include "config/origin_pattern.hpp"
#include "config/proxies.hpp"
#include "config/schema/text.hpp"
#include "config/secrets.hpp"

namespace gyre::config {
namespace {

void warn_of_insecure_options(Config config, Report& report) {
  for (const Option& option : options_in_effect(config)) {
    const auto* is_on = std::get_if<bool*>(&option.member);
    if (is_on == nullptr || !**is_on) continue;
    if (option.key.find("insecure", option.key.rfind('.') + 1) == std::string::npos) continue;
    report.warn(option.key,
                option.risk.empty() ? "turns a safety check off" : std::string{option.risk},
                "remove it, unless that is meant");
  }
}

/// Whether anyone can have a page whose origin matches `pattern`.
bool admits_any_site(const std::string& pattern) {
  std::string cause;
  const auto glob = compile_origin_pattern(pattern, cause);
  if (!glob) return false;
  // Any site can put its script in a sandboxed frame, whose origin is "null".
  for (const char* origin : {"https://any-site.com", "http://any-site.com", "null"}) {
    if (glob->matches(origin)) return true;
  }
  // Every host on one port, or every host under a public top-level domain.
  return regex_matches(R"(^((https?|[^:]*[*{][^:]*)://)?[*.]*\*(\.[a-z]+)?(:[\d*]+)?$)", pattern) &&
         !regex_matches(R"(\.(localhost|local|internal|test)\b)", pattern);
}

/// Why a browser is signed in as its user on any page that may connect; empty if it is not.
std::string cookie_login_of(const Config& config) {
  const auto is_cookie = [](const std::string& header) { return lower(header) == "cookie"; };
  for (const auto& [key, proxy, used] : proxies_of(config)) {
    if (used && std::ranges::any_of(proxy->http_headers, is_cookie)) {
      return key + ".http_headers passes its cookies on";
    }
  }
  if (config.client.user_id_http_header.empty()) return "";
  return "client.user_id_http_header takes the user from the request";
}

void warn_of_open_origins(const Config& config, Report& report) {
  const std::string login = cookie_login_of(config);
  for (const std::string& pattern : config.client.allowed_origins) {
    if (!admits_any_site(pattern)) continue;
    report.warn("client.allowed_origins",
                '"' + pattern + "\" lets " +
                    (login.empty() ? "the pages of any site connect"
                                   : "any site connect as its visitor, since " + login),
                "list your own origins, like https://app.example.com or https://*.example.com");
  }
}

}  // namespace

void warn_of_risks(const Config& config, Report& report) {
  warn_of_insecure_options(config, report);
  warn_of_open_origins(config, report);
  check_secret_lengths(config, report);
}

}  // namespace gyre::config
