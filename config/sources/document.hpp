#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "config/schema/file.hpp"
#include "config/schema/value.hpp"

/// Reads and writes configuration files as one kind of tree, whatever their format.
namespace gyre::config {

constexpr std::size_t kMaxDepth = 32;

constexpr const char* kNotUtf8 = "this line is not valid UTF-8";
constexpr const char* kSaveAsUtf8 = "save the file as UTF-8, not as UTF-16 or in a code page";

/// Throws if a container may not open at `depth`.
void check_depth(std::size_t depth, int line);

/// Returns a file's text, with no byte order mark and "\n" for every line end. It refuses UTF-16,
/// and leaves other checks of the encoding to the caller.
std::string read_text(const std::string& path);

Value parse_json(std::string_view text);
Value parse_toml(std::string_view text);
Value parse_yaml(std::string_view text);

std::string write_json(const Value& root);
std::string write_json_line(const Value& root);
std::string write_toml(const Value& root);
std::string write_yaml(const Value& root);

struct Format {
  Value (*parse)(std::string_view text);
  std::string (*write)(const Value& root);
  std::string_view comment;  ///< The characters that start a comment.
  bool indents_with_tabs;
};

/// The format that the path's extension names. Throws if it names none.
Format format_of(std::string_view path);

/// The file's tree, by the format that its extension names. Throws DocumentError.
Value read_document(const std::string& path);

}  // namespace gyre::config
