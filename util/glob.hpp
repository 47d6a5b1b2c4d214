#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "util/regex.hpp"

namespace gyre {

/// A pattern for a whole string, case-sensitive: `*` is any run of characters (dots and slashes
/// too), `?` one character, `[a-z]` and `[!a]` one of a class, `{a,b}` either pattern, and `\`
/// makes the next character plain. Matching takes time linear in the text.
///
/// Threads: any. Copies are cheap.
class Glob {
 public:
  /// Nothing if the pattern is invalid; `cause` then says why. A `*` matches a run of
  /// `star_class`, in RE2's syntax. The default is any byte, so it also spans invalid UTF-8.
  static std::optional<Glob> compile(std::string_view pattern, std::string& cause,
                                     std::string_view star_class = "\\C");

  bool matches(std::string_view text) const {
    return text.starts_with(prefix_) && regex_.search(text);
  }

 private:
  Glob(std::string prefix, Regex regex) : prefix_{std::move(prefix)}, regex_{std::move(regex)} {}

  std::string prefix_;  // The pattern's plain start, which rules most texts out cheaply.
  Regex regex_;
};

}  // namespace gyre
