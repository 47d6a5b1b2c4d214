#include "server/auth/restrictions.hpp"

#include "util/strings.hpp"

namespace gyre {

bool is_unenforced_restriction(std::string_view name) {
  return lower(name) == "server_tags_filter";
}

bool has_replacement_character(std::string_view name) {
  return name.find("\uFFFD") != std::string_view::npos;
}

}  // namespace gyre
