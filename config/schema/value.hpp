#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gyre::config {

/// A value as a source gives it, before it is assigned to an option.
struct Value {
  enum class Kind { null, boolean, number, string, list, map };

  Kind kind = Kind::null;
  /// A scalar as it was written. The option that it is assigned to decides how to parse it.
  std::string text;
  /// A list's items, or a map's members in the order written, repeated keys included.
  std::vector<Value> children;
  std::string key;  ///< Set for a member of a map.
  int line = 0;     ///< Counted from 1. A member has the line of its key.
  /// The variable that a `${NAME}` took the value from, if any. Messages name it, not the value.
  std::string variable;

  bool is_container() const { return kind == Kind::list || kind == Kind::map; }
  /// Templates and some languages write `{}` for an empty list.
  bool is_empty_map() const { return kind == Kind::map && children.empty(); }
};

/// Whether the two say the same, on whatever lines.
bool has_same_content(const Value& one, const Value& other);

/// Puts `value` at the dotted `path` below `map`.
void place(Value& map, std::string_view path, Value value);

}  // namespace gyre::config
