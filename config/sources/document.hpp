#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "config/schema/report.hpp"

/// Reads and writes configuration files as one kind of tree, whatever their format.
namespace gyre::config {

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
};

/// Puts `value` at the dotted `path` below `map`.
void place(Value& map, std::string_view path, Value value);

/// Thrown when a file cannot be read or parsed. It quotes nothing from the file.
struct DocumentError {
  int line = 0;  ///< 0 if it concerns the whole file.
  std::string problem;
  std::string remedy;
  bool is_syntax = false;  ///< The problem is a parser's message, and the remedy is a guess.

  /// Converts it to a problem in the file or variable `source`.
  Problem in(const std::string& source) const;
};

constexpr std::size_t kMaxDepth = 32;

/// Throws if a container may not open at `depth`.
void check_depth(std::size_t depth, int line);

/// A file's content, of at most 4 MiB.
std::string read_bytes(const std::string& path);

/// The same for a UTF-8 file, with no byte order mark and "\n" for every line end.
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
