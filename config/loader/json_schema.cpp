#include "config/loader/json_schema.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "config/config.hpp"
#include "config/schema/assign.hpp"
#include "config/schema/value_builders.hpp"
#include "config/sources/document.hpp"
#include "config/table.hpp"

namespace gyre::config {
namespace {

// Any option may be given a string: an empty one, which changes nothing, or one with a reference to
// a variable. Any option or section may be null, as it is in YAML when it has only comments.
constexpr std::string_view kEmptyOrReference = R"(^$|^\$\{\w+\}$|\$\{(GYRE|CENTRIFUGO)_VAR_\w*\})";
constexpr std::string_view kDurationPattern =
    "^[-+]?(0|(([0-9]+\\.?[0-9]*|\\.[0-9]+)(ns|us|\u00b5s|ms|s|m|h))+)$|";

/// `string_pattern` is empty, or the further strings to allow, followed by a bar.
Value typed_schema(const std::string& type, std::string_view string_pattern = "") {
  std::vector<std::string> types{type, "null"};
  if (type != "string") types.emplace_back("string");
  return map_value(
      {{"type", list_of_strings(types)},
       {"pattern", string_value(std::string{string_pattern}.append(kEmptyOrReference))}});
}

Value list_schema(Value item) {
  Value schema = typed_schema("array");
  place(schema, "items", std::move(item));
  return schema;
}

Value section_schema() {
  return map_value({{"type", list_of_strings({"object", "null"})},
                    {"additionalProperties", boolean_value(false)},
                    {"properties", map_value()}});
}

/// Adds `schema` at the dotted `key`, and the sections on the way that are missing.
void add_property(Value& section, std::string_view key, Value schema) {
  Value& properties = *std::ranges::find(section.children, "properties", &Value::key);
  const std::size_t dot = key.find('.');
  if (dot == std::string_view::npos) return place(properties, key, std::move(schema));
  const std::string_view name = key.substr(0, dot);
  if (std::ranges::count(properties.children, name, &Value::key) == 0) {
    place(properties, name, section_schema());
  }
  add_property(*std::ranges::find(properties.children, name, &Value::key), key.substr(dot + 1),
               std::move(schema));
}

Value schema_of_options(const Options& options);

Value item_schema(const Options& options) {
  Value schema = schema_of_options(options);
  std::ranges::find(schema.children, "type", &Value::key)->children = {string_value("object")};
  return schema;
}

/// The values that an option takes. It is a visitor of the option's member.
struct ValueSchema {
  Value operator()(const bool* /*member*/) const { return typed_schema("boolean"); }

  // Centrifugo's files have ports as strings.
  Value operator()(const std::int64_t* /*member*/) const {
    Value schema = typed_schema("integer", "^-?[0-9]+$|");
    place(schema, "minimum", number_value(range.min));
    place(schema, "maximum", number_value(range.max));
    return schema;
  }

  Value operator()(const std::optional<std::int64_t>* /*member*/) const {
    return (*this)(static_cast<const std::int64_t*>(nullptr));
  }

  // Any number but 0 would be nanoseconds, which is rarely what was meant.
  Value operator()(const Duration* /*member*/) const {
    const Value zero = map_value({{"const", number_value(0)}});
    return map_value({{"anyOf", list_value({typed_schema("string", kDurationPattern), zero})}});
  }

  Value operator()(const std::string* /*member*/) const {
    return map_value({{"type", list_of_strings({"string", "null"})}});
  }

  Value operator()(const std::vector<std::string>* /*member*/) const {
    return map_value({{"type", list_of_strings({"array", "string", "null"})}, {"items", text()}});
  }

  Value operator()(const StringMap* /*member*/) const {
    const Value entry = map_value({{"type", string_value("object")},
                                   {"properties", map_value({{"key", text()}, {"value", text()}})},
                                   {"required", list_of_strings({"key"})},
                                   {"additionalProperties", boolean_value(false)}});
    return map_value({{"type", list_of_strings({"object", "array", "string", "null"})},
                      {"pattern", string_value(kEmptyOrReference)},
                      {"additionalProperties", text()},
                      {"items", entry}});
  }

  Value operator()(const Choice& member) const {
    const Value names = map_value({{"enum", list_of_strings(member.names)}});
    return map_value({{"anyOf", list_value({names, typed_schema("string")})}});
  }

  Value operator()(const ListOfMaps& member) const {
    member.reset(1);
    return list_schema(item_schema(member.item(0, "")));
  }

  static Value text() { return map_value({{"type", string_value("string")}}); }

  Range range;
};

Value schema_of_options(const Options& options) {
  Value section = section_schema();
  for (const Option& option : options) {
    const Value default_value = value_of(option);
    Value schema = std::visit(ValueSchema{option.range}, option.member);
    place(schema, "description", string_value(option.meaning));
    if (!default_value.text.empty() || default_value.is_container()) {
      place(schema, "default", default_value);
    }
    add_property(section, option.key, std::move(schema));
  }
  return section;
}

Value named_list_schema(const NamedList& list) {
  list.append();
  Value item = item_schema(list.item(0, ""));
  add_property(item, "name", ValueSchema::text());
  place(item, "required", list_of_strings({"name"}));
  return list_schema(std::move(item));
}

}  // namespace

std::string json_schema() {
  Config defaults;
  Value root = schema_of_options(options_of(defaults));
  for (const NamedList& list : named_lists_of(defaults)) {
    add_property(root, list.key, named_list_schema(list));
  }
  add_property(root, "$schema", ValueSchema::text());
  place(root, "patternProperties", map_value({{"^x-", map_value()}}));  // For YAML's anchors.

  Value schema = map_value({{"$schema", string_value("http://json-schema.org/draft-07/schema#")},
                            {"title", string_value("Gyre's configuration")}});
  schema.children.insert(schema.children.end(), root.children.begin(), root.children.end());
  return write_json(schema);
}

}  // namespace gyre::config
