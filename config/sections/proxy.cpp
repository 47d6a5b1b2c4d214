#include "config/sections/proxy.hpp"

#include <cstddef>
#include <string_view>
#include <utility>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "config/schema/text.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

constexpr const char* kGiveHttpUrl = "give a URL that starts with http:// or https://";

void add_status_transform(const Rows& rows, StatusTransform& in) {
  OPTION(status_code, "The item applies to this status from the backend.", {100, 999});
  OPTION(to_error.code, "The client gets this error. Set either this or `to_disconnect.code`.",
         kCount);
  OPTION(to_error.message, "The error has this message, of at most 123 ASCII characters.");
  OPTION(to_error.temporary, "Tells the client to try again.");
  OPTION(to_disconnect.code, "The client is disconnected with this code, from 3000 up.", {0, 4999});
  OPTION(to_disconnect.reason, "The disconnect has this reason, of at most 123 ASCII characters.");
}

void check_header_name(std::string_view key, const std::string& name, const SectionReport& report) {
  if (!is_header_name(name)) {
    // What follows a colon is the header's value, and may be a secret.
    report.error(
        key, quote_if_short(name.substr(0, name.find(':'))) + " is not written as a header's name",
        "write each name alone, like X-Request-Id");
  } else if (regex_matches("(?i)^(host|connection|content-length|transfer-encoding)$", name)) {
    report.warn(key, name + " belongs to the call itself, and is ignored", "remove it");
  }
}

void check_headers(const Proxy& proxy, const SectionReport& report) {
  for (const std::string& name : proxy.http_headers) {
    check_header_name("http_headers", name, report);
  }
  for (const std::string& name : proxy.emulated_headers) {
    check_header_name("emulated_headers", name, report);
  }
  const char* static_key = "http.static_headers";
  for (const auto& [name, value] : proxy.http.static_headers) {
    check_header_name(static_key, name, report);
    if (regex_matches(R"([\x00-\x08\x0a-\x1f\x7f])", value)) {
      report.error(static_key, "the value of " + name + " holds a control character",
                   "look for a line break at its end");
    }
  }
}

void check_status_transform(const StatusTransform& transform, const SectionReport& report) {
  const auto& [status_code, to_error, to_disconnect] = transform;
  if (status_code == 0) report.error("status_code", "is missing", "give the HTTP status");
  if ((to_error.code == 0) == (to_disconnect.code == 0)) {
    report.error("", to_error.code == 0 ? "has no answer" : "has two answers",
                 "set either to_error.code or to_disconnect.code");
  } else if (to_disconnect.code != 0 && to_disconnect.code < 3000) {
    report.error("to_disconnect.code", "is not a disconnect's code", "it takes 3000 to 4999");
  }
  for (const auto& [name, text] : {std::pair{"to_error.message", &to_error.message},
                                   {"to_disconnect.reason", &to_disconnect.reason}}) {
    if (regex_matches("^[[:ascii:]]{0,123}$", *text)) continue;
    report.error(name, "is too long or not ASCII", "write at most 123 ASCII characters");
  }
}

}  // namespace

void add_rows(const Rows& rows, Proxy& in) {
  OPTION(endpoint,
         "Calls go to this `http` or `https` URL. A user and password in it become Basic "
         "authorization.")
      .secret(Secret::in_url);
  OPTION(timeout, "A call may take this long, after waiting up to as long for its turn.",
         kPositiveTime);
  OPTION(http_headers, "These headers of the client's opening request are passed to the backend.");
  OPTION(emulated_headers,
         "These entries of the connect command's `headers` are passed as headers. The client "
         "chooses their values.");
  OPTION(binary_encoding, "Sends payloads in base64, as `b64data`.");
  OPTION(include_connection_meta, "Sends the connection's `meta` to the backend.");
  OPTION(max_concurrent_calls,
         "Limits this proxy's calls in progress on each node. The default is lowered if "
         "descriptors are short.",
         {1, 1'000'000});  // A permit is allocated for each when the proxy is set up.
  OPTION(max_waiting_calls, "This many more calls may wait for a turn. Further calls fail at once.",
         kCount);
  OPTION(http.static_headers, "These headers are added to every call.").secret(Secret::opaque);
  rows.add_list("http.status_to_code_transforms", in.http.status_to_code_transforms,
                add_status_transform,
                "Each item maps a status other than 200 to an error or a disconnect. The first "
                "match counts.");
  add_backend_tls_rows(rows.under("http.tls"), in.http.tls);
}

void validate(const Proxy& proxy, bool is_used, const SectionReport& report) {
  // An endpoint may hold a password, so no message quotes it.
  if (is_used && !regex_matches("^https?://", proxy.endpoint)) {
    report.error(
        "endpoint",
        proxy.endpoint.empty() ? "is missing" : "asks for a gRPC proxy, which Gyre does not have",
        kGiveHttpUrl);
  }
  std::size_t index = 0;
  for (const StatusTransform& transform : proxy.http.status_to_code_transforms) {
    check_status_transform(transform,
                           report.item("http.status_to_code_transforms", std::to_string(index++)));
  }
  if (!is_used) return;
  check_headers(proxy, report);
  validate_backend_tls(proxy.http.tls, proxy.endpoint, report.under("http.tls"));
}

void validate(const std::vector<Proxy>& proxies, const SectionReport& report) {
  report.require_item_names("proxies", proxies, "proxy");
  for (const Proxy& proxy : proxies) {
    const SectionReport item = report.item("proxies", proxy.name);
    if (proxy.name == kDefaultProxy) {
      item.error("name", "stands for an event's own proxy", "choose another name");
    }
    if (proxy.endpoint.empty()) item.error("endpoint", "is missing", kGiveHttpUrl);
  }
}

}  // namespace gyre::config
