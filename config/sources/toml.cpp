#include <algorithm>
#include <memory>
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

std::unique_ptr<toml::node> to_toml(const Value& value) {
  if (value.kind == Kind::map) {
    auto table = std::make_unique<toml::table>();
    for (const Value& member : value.children) table->insert(member.key, *to_toml(member));
    return table;
  }
  if (value.kind == Kind::list) {
    auto array = std::make_unique<toml::array>();
    for (const Value& item : value.children) array->push_back(*to_toml(item));
    return array;
  }
  if (value.kind == Kind::boolean) return std::make_unique<toml::value<bool>>(value.text == "true");
  if (value.kind == Kind::number)
    return std::make_unique<toml::value<std::int64_t>>(std::stoll(value.text));
  return std::make_unique<toml::value<std::string>>(value.text);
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
  text << toml::toml_formatter{*to_toml(root), toml::format_flags::allow_unicode_strings} << '\n';
  return text.str();
}

}  // namespace gyre::config
