#include "server/http/router.hpp"

#include <stdexcept>
#include <utility>

namespace gyre {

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

}  // namespace gyre
