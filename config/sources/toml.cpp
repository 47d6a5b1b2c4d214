#include <algorithm>
#include <sstream>

#include <toml++/toml.h>

#include "config/sources/document.hpp"

namespace gyre::config {
namespace {

using Kind = Value::Kind;

Value from_toml(const toml::node& node, std::size_t depth) {
  Value value{.line = static_cast<int>(node.source().begin.line)};
  check_depth(depth, value.line);
  if (const auto* table = node.as_table()) {
    value.kind = Kind::map;
    for (const auto& [key, member] : *table) {
      value.children.push_back(from_toml(member, depth + 1));
      value.children.back().key = key.str();
    }
    // The library sorts by key, but problems should be reported in the file's order.
    std::ranges::sort(value.children, {}, &Value::line);
  } else if (const auto* array = node.as_array()) {
    value.kind = Kind::list;
    for (const auto& item : *array) value.children.push_back(from_toml(item, depth + 1));
  } else if (const auto* string = node.as_string()) {
    value.kind = Kind::string;
    value.text = string->get();
  } else {
    std::ostringstream text;
    text << toml::toml_formatter{node};
    value.kind = node.is_number() ? Kind::number : node.is_boolean() ? Kind::boolean : Kind::string;
    value.text = text.str();
  }
  return value;
}

/// Hands `value`, as its TOML type, to `insert`.
template <class Insert>
void convert(const Value& value, const Insert& insert);

toml::table to_table(const Value& map) {
  toml::table table;
  for (const Value& member : map.children) {
    convert(member, [&](auto converted) { table.insert(member.key, std::move(converted)); });
  }
  return table;
}

toml::array to_array(const Value& list) {
  toml::array array;
  for (const Value& item : list.children) {
    convert(item, [&](auto converted) { array.push_back(std::move(converted)); });
  }
  return array;
}

template <class Insert>
void convert(const Value& value, const Insert& insert) {
  if (value.kind == Kind::map) return insert(to_table(value));
  if (value.kind == Kind::list) return insert(to_array(value));
  if (value.kind == Kind::boolean) return insert(value.text == "true");
  if (value.kind == Kind::number) return insert(std::int64_t{std::stoll(value.text)});
  insert(value.text);
}

}  // namespace

Value parse_toml(std::string_view text) {
  try {
    const toml::table root = toml::parse(text);
    return root.empty() ? Value{} : from_toml(root, 0);
  } catch (const toml::parse_error& error) {
    // What the library saw instead may be the start of a secret.
    std::string_view cause = error.description();
    cause = cause.substr(0, std::min(cause.find(", saw"), cause.find(": '")));
    throw DocumentError{
        static_cast<int>(error.source().begin.line), "invalid TOML (" + std::string{cause} + ")",
        "give each key once, as key = value, with text and durations in quotes", true};
  }
}

std::string write_toml(const Value& root) {
  std::ostringstream text;
  text << toml::toml_formatter{to_table(root), toml::format_flags::allow_unicode_strings} << '\n';
  return text.str();
}

}  // namespace gyre::config
