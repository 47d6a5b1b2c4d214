#include "server/api/openapi.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <utility>
#include <vector>

#include "config/schema/text.hpp"
#include "config/schema/value_builders.hpp"
#include "config/sources/document.hpp"
#include "server/api/methods.hpp"
#include "util/version.hpp"

namespace gyre::api {
namespace {

using config::map_value;
using config::string_value;
using config::Value;

const Value& described(const Value& map, std::string_view key) {
  const auto found = std::ranges::find(map.children, key, &Value::key);
  if (found != map.children.end()) return *found;
  throw std::logic_error{"description.yaml lacks " + std::string{key} + " in " + map.key};
}

/// Every key of `map` must be the name of one of the items.
void check_all_exist(const Value& map, const auto& items) {
  for (const Value& member : map.children) {
    if (std::ranges::none_of(items, [&](const auto& item) { return item.name == member.key; })) {
      throw std::logic_error{"description.yaml has " + member.key + ", which does not exist"};
    }
  }
}

/// The parser of configuration files leaves booleans as text.
void mark_booleans(Value& value) {
  if (value.text == "true" || value.text == "false") value.kind = Value::Kind::boolean;
  for (Value& child : value.children) mark_booleans(child);
}

std::string camel_case(std::string_view name) {
  std::string joined;
  for (std::string word : config::split(name, '_')) {
    word[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(word[0])));
    joined += word;
  }
  return joined;
}

Value schema_named(const std::string& name) {
  return map_value({{"$ref", string_value("#/components/schemas/" + name)}});
}

Value schema_of_type(std::string_view type) { return map_value({{"type", string_value(type)}}); }

Value integer_schema(std::string_view format) {
  return map_value({{"type", string_value("integer")}, {"format", string_value(format)}});
}

// OpenAPI has no unsigned formats.
Value unsigned_schema(std::int64_t maximum = 0) {
  Value schema = integer_schema("int64");
  place(schema, "minimum", config::number_value(0));
  if (maximum != 0) place(schema, "maximum", config::number_value(maximum));
  return schema;
}

Value field_schema(const Field& field) {
  Value schema = schema_of_type(field.type == Field::Type::strings ? "array" : "object");
  switch (field.type) {
    using enum Field::Type;
    case any:
      return map_value({{"nullable", config::boolean_value(true)}});
    case boolean:
      return schema_of_type("boolean");
    case int32:
      return integer_schema("int32");
    case int64:
      return integer_schema("int64");
    case uint32:
      return unsigned_schema(std::numeric_limits<std::uint32_t>::max());
    case uint64:
      return unsigned_schema();
    case string:
      return schema_of_type("string");
    case strings:
      place(schema, "items", schema_of_type("string"));
      break;
    case string_map:
      place(schema, "additionalProperties", schema_of_type("string"));
      break;
    case object:
      for (const Field& member : field.members) {
        place(schema, "properties." + std::string{member.name}, field_schema(member));
      }
      break;
  }
  return schema;
}

Value request_schema(const Method& method, const Value& text) {
  const std::vector<Field> fields = method.fields();
  const Value& meanings = described(text, "fields");
  check_all_exist(meanings, fields);
  const Value& required = described(text, "required");
  Value properties = map_value();
  for (const Field& field : fields) {
    Value schema = field_schema(field);
    // To the server, an empty string is the same as none.
    if (field.type == Field::Type::string &&
        std::ranges::count(required.children, field.name, &Value::text) > 0) {
      place(schema, "minLength", config::number_value(1));
    }
    place(schema, "description", described(meanings, field.name));
    place(properties, field.name, std::move(schema));
  }
  Value schema = schema_of_type("object");
  if (!required.children.empty()) place(schema, "required", required);
  place(schema, "properties", std::move(properties));
  return schema;
}

Value response_schema(const Value& result) {
  Value schema = schema_of_type("object");
  place(schema, "description", string_value("It has either `result` or `error`."));
  place(schema, "properties", map_value({{"result", result}, {"error", schema_named("Error")}}));
  return schema;
}

/// `common` has the parameters and the responses that all methods share.
Value operation_of(const Method& method, const Value& text, const Value& common) {
  const std::string name = camel_case(method.name);
  Value operation = map_value({{"operationId", string_value(method.name)},
                               {"summary", described(text, "summary")},
                               {"parameters", described(common, "parameters")}});
  place(operation, "requestBody.required", config::boolean_value(true));
  place(operation, "requestBody.content.application/json.schema", schema_named(name + "Request"));
  place(operation, "responses.200.description", string_value("The result, or an error."));
  place(operation, "responses.200.content.application/json.schema",
        schema_named(name + "Response"));
  for (const Value& response : described(common, "responses").children) {
    place(operation, "responses." + response.key, response);
  }
  return operation;
}

}  // namespace

std::string openapi_description() {
  Value source = config::parse_yaml(openapi_files().front().bytes);
  mark_booleans(source);
  const Value& texts = described(source, "methods");
  check_all_exist(texts, methods());

  Value document = described(source, "document");
  place(document, "info.version", string_value(version()));
  for (const Method& method : methods()) {
    const Value& text = described(texts, method.name);
    const std::string name{method.name};
    const std::string request = camel_case(name) + "Request";
    const std::string response = camel_case(name) + "Response";
    const Value result = schema_named(described(text, "result").text);
    const std::string schemas = "components.schemas.";
    place(document, "paths./" + name + ".post",
          operation_of(method, text, described(source, "common")));
    place(document, schemas + request, request_schema(method, text));
    place(document, schemas + response, response_schema(result));
    place(document, "components.schemas.Command.properties." + name, schema_named(request));
    place(document, "components.schemas.Reply.properties." + name, result);
  }
  return config::write_json(document);
}

}  // namespace gyre::api
