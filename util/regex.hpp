#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gyre {

/// A regular expression in RE2's syntax. Matching takes time linear in the text.
///
/// Threads: any. Copies are cheap and share the compiled program.
class Regex {
 public:
  /// How much of a text a match must cover.
  enum class Extent { part, whole };

  /// Nothing if the pattern is invalid; `cause` then says why.
  static std::optional<Regex> compile(std::string_view pattern, std::string& cause);

  /// Whether any part of `text` matches.
  bool search(std::string_view text) const;

  /// What each named group took in the first match (empty for one that took no part), or nothing
  /// if there is no match.
  std::optional<std::map<std::string, std::string>> capture(std::string_view text,
                                                            Extent extent = Extent::part) const;

  /// The names of the `(?P<name>...)` groups, sorted.
  std::vector<std::string> group_names() const;

 private:
  struct Program;
  explicit Regex(std::shared_ptr<const Program> program) : program_{std::move(program)} {}

  std::shared_ptr<const Program> program_;
};

/// Regular expressions that are compiled into one program, and matched in one pass over a text.
///
/// Threads: any. Copies are cheap and share the compiled program.
class RegexSet {
 public:
  /// Nothing if a pattern is invalid, or if the program and its cache would need more than
  /// `max_bytes`; `cause` then says why.
  static std::optional<RegexSet> compile(std::span<const std::string_view> patterns,
                                         std::size_t max_bytes, std::string& cause);

  /// The indexes of the patterns that match the whole of `text`, in no order.
  std::vector<int> whole_matches(std::string_view text) const;

 private:
  struct Program;
  explicit RegexSet(std::shared_ptr<const Program> program) : program_{std::move(program)} {}

  std::shared_ptr<const Program> program_;
};

/// Whether every text that `pattern` matches as a whole is known to start with `prefix`.
bool regex_requires_prefix(std::string_view pattern, std::string_view prefix);

/// Whether `pattern`, a regular expression that is known to compile, matches a part of `text`.
bool regex_matches(std::string_view pattern, std::string_view text);

}  // namespace gyre
