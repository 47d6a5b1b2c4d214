#include "server/events/retry_after.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string>

namespace gyre::events {
namespace {

// Returns Unix seconds. RFC 9110 requires a recipient to accept the two obsolete formats too.
std::optional<std::int64_t> parse_http_date(const std::string& text) {
  for (const char* format :
       {"%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"}) {
    std::tm time{};
    const char* end = strptime(text.c_str(), format, &time);
    if (end != nullptr && *end == '\0') return timegm(&time);
  }
  return std::nullopt;
}

}  // namespace

std::chrono::seconds retry_after(const HttpClient::Response& response, std::int64_t unix_now) {
  const std::string value{response.header("Retry-After")};
  std::int64_t wait = 0;
  if (value.find_first_not_of("0123456789") == std::string::npos) {
    wait = std::strtoll(value.c_str(), nullptr, 10);  // It saturates.
  } else if (const auto date = parse_http_date(value)) {
    wait = *date - parse_http_date(std::string{response.header("Date")}).value_or(unix_now);
  }
  return std::clamp(std::chrono::seconds{wait}, std::chrono::seconds{0}, kMaxRetryAfter);
}

}  // namespace gyre::events
