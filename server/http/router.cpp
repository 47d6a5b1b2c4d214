#include "server/http/router.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "server/http/error_responses.hpp"
#include "util/strings.hpp"
#include "util/url.hpp"

namespace gyre {
namespace {

/// Resolves `.` and `..` and merges repeated slashes. A slash at the end stays.
std::string clean_path(std::string_view path) {
  std::string clean;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view segment = take_until("/", rest);
    if (segment == "..") {
      clean.resize(std::min(clean.rfind('/'), clean.size()));
    } else if (!segment.empty() && segment != ".") {
      clean.append("/").append(segment);
    }
  }
  return clean.empty() || path.ends_with('/') ? clean + '/' : clean;
}

}  // namespace

void Router::add(std::string_view path, Route route) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  insert(std::string{path}, std::move(route));
}

void Router::add_directory(std::string_view path, Route route) {
  insert(std::string{path} + '/', std::move(route));
}

void Router::insert(const std::string& path, Route route) {
  route.path = path;
  if (!routes_.emplace(path, std::move(route)).second) {
    throw std::invalid_argument{"two endpoints have the path " + path +
                                "; give one another handler_prefix"};
  }
}

const Route* Router::find(std::string_view path) const {
  const auto found = routes_.find(path);
  return found == routes_.end() ? nullptr : &found->second;
}

HttpResponse Router::respond_without_route(const HttpRequest& request) const {
  if (request.path == "*" && request.method == "OPTIONS") return {};
  const Route* meant = find(clean_path(request.path));
  if (meant == nullptr) {
    return refuse_request(request, HttpResponse::text(404, "404 page not found\n"),
                          "no enabled endpoint of this port has that path");
  }
  std::string location = escape_url(meant->path);
  if (!request.query.empty()) location.append("?").append(request.query);
  return refuse_request(
      request, {.status = 307, .headers = {{"Location", std::move(location)}}},
      "redirected to " + meant->path + "; look for a slash at the end of the base URL");
}

}  // namespace gyre
