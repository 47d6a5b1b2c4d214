#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/schema/value.hpp"

/// Builds the values of a document that is to be written.
namespace gyre::config {

inline Value string_value(std::string_view text) {
  return {Value::Kind::string, std::string{text}};
}

inline Value number_value(std::int64_t number) {
  return {Value::Kind::number, std::to_string(number)};
}

inline Value boolean_value(bool on) { return {Value::Kind::boolean, on ? "true" : "false"}; }

inline Value list_value(std::vector<Value> items) {
  return {Value::Kind::list, "", std::move(items)};
}

inline Value list_of_strings(const std::vector<std::string>& items) {
  Value list{Value::Kind::list};
  for (const std::string& item : items) list.children.push_back(string_value(item));
  return list;
}

inline Value map_value(std::vector<std::pair<std::string, Value>> members = {}) {
  Value map{Value::Kind::map};
  for (auto& [key, value] : members) map.children.emplace_back(std::move(value)).key = key;
  return map;
}

}  // namespace gyre::config
