#include "config/schema/value.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace gyre::config {

bool has_same_content(const Value& one, const Value& other) {
  return one.kind == other.kind && one.text == other.text &&
         std::ranges::equal(one.children, other.children, [](const Value& a, const Value& b) {
           return a.key == b.key && has_same_content(a, b);
         });
}

void place(Value& map, std::string_view path, Value value) {
  const std::size_t dot = path.find('.');
  const std::string name{path.substr(0, dot)};
  if (dot == std::string_view::npos) {
    value.key = name;
    map.children.push_back(std::move(value));
    return;
  }
  const auto found = std::ranges::find(map.children, name, &Value::key);
  Value& section = found != map.children.end()
                       ? *found
                       : map.children.emplace_back(Value{.kind = Value::Kind::map, .key = name});
  place(section, path.substr(dot + 1), std::move(value));
}

}  // namespace gyre::config
