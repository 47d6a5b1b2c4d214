#pragma once

#include <span>
#include <string>
#include <string_view>

namespace gyre::api {

/// The OpenAPI 3.0 description of the server API, as JSON. The methods, and the names and types of
/// their fields, come from the server's own tables, and the rest from openapi/description.yaml.
/// Throws std::logic_error if that file lacks a method or a field, or has one that does not exist.
std::string openapi_description();

struct File {
  std::string_view name;
  std::string_view bytes;
};

/// The one file of server/api/openapi/. The build generates the definition.
std::span<const File> openapi_files();

}  // namespace gyre::api
