#include "server/admin/form.hpp"

#include <algorithm>

#include <boost/algorithm/string/predicate.hpp>

#include "util/percent_decoding.hpp"
#include "util/strings.hpp"

namespace gyre::admin {
namespace {

using boost::algorithm::istarts_with;

// Finds `name`, in any case, in a header's value such as `a=1; b="2"`.
std::string_view parameter(std::string_view header, std::string_view name) {
  while (!header.empty()) {
    std::string_view item = take_until(";", header);
    item.remove_prefix(std::min(item.find_first_not_of(" \t"), item.size()));
    if (!boost::algorithm::iequals(take_until("=", item), name)) continue;
    const bool quoted = item.size() >= 2 && item.front() == '"' && item.back() == '"';
    return quoted ? item.substr(1, item.size() - 2) : item;
  }
  return {};
}

std::string_view multipart_field(std::string_view body, std::string_view boundary,
                                 std::string_view name) {
  constexpr std::size_t kMaxBoundary = 70;  // RFC 2046. It also bounds the cost of the search.
  if (boundary.empty() || boundary.size() > kMaxBoundary) return {};
  const std::string delimiter = "\r\n--" + std::string{boundary};
  take_until(std::string_view{delimiter}.substr(2), body);
  while (!body.empty()) {
    std::string_view part = take_until(delimiter, body);
    for (std::string_view head = take_until("\r\n\r\n", part); !head.empty();) {
      const std::string_view line = take_until("\r\n", head);
      if (istarts_with(line, "content-disposition:") && parameter(line, "name") == name)
        return part;
    }
  }
  return {};
}

}  // namespace

std::string form_field(const HttpRequest& request, std::string_view name) {
  const std::string_view type = request.headers.get("Content-Type");
  std::string value;
  if (istarts_with(type, "application/x-www-form-urlencoded")) {
    value = query_value(request.body, name);
  }
  if (value.empty()) value = request.query_parameter(name);
  if (value.empty() && istarts_with(type, "multipart/form-data")) {
    value = multipart_field(request.body, parameter(type, "boundary"), name);
  }
  return value;
}

std::string_view cookie(const HttpHeaders& headers, std::string_view name) {
  for (const std::string_view header : headers.all("Cookie")) {
    if (const std::string_view value = parameter(header, name); !value.empty()) return value;
  }
  return {};
}

}  // namespace gyre::admin
