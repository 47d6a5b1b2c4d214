#include "config/sources/environment.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "config/schema/lookalikes.hpp"
#include "config/sources/document.hpp"
#include "util/regex.hpp"
#include "util/strings.hpp"
#include "util/utf8.hpp"

namespace gyre::config {
namespace {

constexpr std::string_view kPrefixes[] = {"GYRE_", "CENTRIFUGO_"};
constexpr std::string_view kUpperCaseName = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr auto npos = std::string_view::npos;

/// Reads `NAME=value` lines with comments, `export` and quotes. Outside single quotes, `$NAME` and
/// `${NAME}` stand for a variable of the environment or of an earlier line.
///
/// Other programs often share the file. So a flaw in one of their values is an error only if Gyre
/// uses that value.
class EnvFileParser {
 public:
  EnvFileParser(const std::string& path, const Variables& environment)
      : path_{path}, environment_{environment}, text_{read_text(path) + '\n'}, rest_{text_} {}

  /// By full name.
  Variables parse() {
    while (!rest_.empty()) {
      const std::string_view line = trim(rest_.substr(0, rest_.find('\n')));
      if (!line.empty() && !line.starts_with('#')) parse_assignment();
      advance(rest_.find('\n') + 1);
    }
    return std::move(variables_);
  }

 private:
  void parse_assignment() {
    const int line = line_;
    std::string_view name = trim(advance(rest_.find_first_of("=:\n")));
    if (name.starts_with("export ") || name.starts_with("export\t")) name = trim(name.substr(7));
    if (rest_.starts_with('\n') ||
        regex_matches(R"(\s(GYRE|CENTRIFUGO)_|^(GYRE|CENTRIFUGO)(_.*)?\s)", name)) {
      throw DocumentError{line, "this line sets no variable", "write NAME=value, or # a comment"};
    }
    if (auto error = lookalike_error(lookalike_in(name, Punctuation::nowhere)))
      throw std::move(*error);
    advance(1);
    error_.reset();
    made_from_.clear();
    std::string value = parse_value();
    if (!is_utf8(value)) error_ = DocumentError{line, kNotUtf8, kSaveAsUtf8};
    if (error_ && !own_name(name).empty()) throw DocumentError{*error_};
    std::string where = path_ + ':' + std::to_string(line) + ": " + std::string{name};
    variables_[std::string{name}] = {std::move(value), std::move(where), error_, made_from_};
  }

  std::string parse_value() {
    const char quote = rest_[rest_.find_first_not_of(" \t")];
    if (quote != '"' && quote != '\'') {
      const std::string_view line = rest_.substr(0, rest_.find('\n'));
      const std::string_view bare =
          trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
      error_ = lookalike_error(lookalike_in(bare, Punctuation::at_ends));
      return expand(bare, false);
    }
    advance(rest_.find(quote) + 1);
    std::size_t end = 0;
    while (end < rest_.size() && rest_[end] != quote) {
      end += quote == '"' && rest_[end] == '\\' ? 2 : 1;
    }
    if (end >= rest_.size()) throw DocumentError{line_, "a quote is never closed", "close it"};
    const std::string_view quoted = advance(end + 1).substr(0, end);
    const std::string_view after = trim(rest_.substr(0, rest_.find('\n')));
    if (!after.empty() && !after.starts_with('#')) {
      error_ = DocumentError{line_, "text follows the closing quote", "quote the whole value"};
      // A quote that was left open has then swallowed lines, or one of Gyre's variables follows.
      if (quoted.find('\n') != npos || regex_matches("(GYRE|CENTRIFUGO)_", after))
        throw DocumentError{*error_};
    }
    return quote == '"' ? expand(quoted, true) : std::string{quoted};
  }

  std::optional<DocumentError> lookalike_error(std::string_view name) const {
    if (name.empty()) return std::nullopt;
    return DocumentError{line_, "this line has " + std::string{name},
                         "replace it by a plain one, or if it is meant, put the value in quotes"};
  }

  std::string expand(std::string_view text, bool escapes) {
    std::string value;
    while (!text.empty()) {
      const char c = text.front();
      text.remove_prefix(1);
      if (c == '\\' && (text.starts_with('$') || (escapes && !text.empty()))) {
        value += text[0] == 'n' ? '\n' : text[0] == 'r' ? '\r' : text[0];
        text.remove_prefix(1);
      } else if (c == '$') {
        value += take_reference(text);
      } else {
        value += c;
      }
      if (value.size() > kMaxValueSize) {
        throw DocumentError{line_, "the value is larger than 1 MiB", "shorten it"};
      }
    }
    return value;
  }

  /// What the `$` just before `text` stands for.
  std::string take_reference(std::string_view& text) {
    const bool braced = text.starts_with('{') && text.find('}') != npos;
    const std::string name{braced ? text.substr(1, text.find('}') - 1)
                                  : text.substr(0, text.find_first_not_of(kUpperCaseName))};
    if (name.empty()) return "$";
    text.remove_prefix(name.size() + (braced ? 2 : 0));
    for (const Variables* known : {&environment_, &std::as_const(variables_)}) {
      const auto found = known->find(name);
      if (found == known->end()) continue;
      if (found->second.error) error_ = found->second.error;
      made_from_.insert(name);
      return found->second.value;
    }
    error_ = DocumentError{line_, "a $ refers to a variable that is not set",
                           "set it, or put the value in single quotes to keep the $"};
    return "";
  }

  std::string_view advance(std::size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    rest_.remove_prefix(passed.size());
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    return passed;
  }

  static constexpr std::size_t kMaxValueSize = std::size_t{1} << 20;

  const std::string& path_;
  const Variables& environment_;
  const std::string text_;  // Ends with a line end, which every search relies on.
  std::string_view rest_;
  int line_ = 1;
  // These two describe the value being read.
  std::optional<DocumentError> error_;
  std::set<std::string> made_from_;
  Variables variables_;
};

/// Adds the `GYRE_*` and `CENTRIFUGO_*` variables of `all` that are not yet in `ours`.
void add_own_variables(const Variables& all, Variables& ours) {
  for (const std::string_view prefix : kPrefixes) {
    for (const auto& [name, variable] : all) {
      if (!name.starts_with(prefix) || variable.value.empty()) continue;
      // Kubernetes describes a service named, say, gyre-http-server in an option's variable.
      if (name.ends_with("_PORT") && variable.value.find("://") != npos) continue;
      ours.emplace(name.substr(prefix.size()), variable);
    }
  }
}

}  // namespace

Environment gather_variables(const std::vector<std::string>& process, const std::string& env_file,
                             Report& report) {
  Environment environment;
  for (const std::string& entry : process) {
    const std::size_t equals = entry.find('=');
    if (equals == npos) continue;
    environment.all[entry.substr(0, equals)] = {entry.substr(equals + 1), entry.substr(0, equals)};
  }
  add_own_variables(environment.all, environment.own);

  // Python's virtual environments are often directories of the same name.
  struct stat status{};
  if (::stat(env_file.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return environment;
  try {
    const Variables from_file = EnvFileParser{env_file, environment.all}.parse();
    add_own_variables(from_file, environment.own);
    for (const auto& [name, variable] : from_file) {
      if (Variable& known = environment.all[name]; known.value.empty()) known = variable;
    }
  } catch (const DocumentError& error) {
    report.add(error.in(env_file));
  }
  return environment;
}

std::string_view own_name(std::string_view name) {
  for (const std::string_view prefix : kPrefixes) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return {};
}

bool is_unrelated_variable(std::string_view name, std::string_view value) {
  constexpr std::string_view kServices =
      R"((^|_)(SERVICE_(HOST|PORT(_.*)?)|PORT_\d+_(TCP|UDP|SCTP)(_.*)?)$)";
  const bool is_of_link = regex_matches("^([A-Z0-9]+_)?ENV_", name) ||
                          (regex_matches("(^|_)NAME$", name) && value.starts_with('/'));
  return name.starts_with("VAR_") || name.starts_with("BENCH_") || regex_matches(kServices, name) ||
         is_of_link;
}

std::vector<std::string> process_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::string quote_for_env_file(std::string_view value) {
  if (value.find_first_of(" \t\r\n\"'\\$#`&|;<>()*?[]{}~!") == npos &&
      lookalike_in(value, Punctuation::at_ends).empty()) {
    return std::string{value};
  }
  if (value.find('\'') == npos) return '\'' + std::string{value} + '\'';
  std::string quoted = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '$' || c == '`') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

}  // namespace gyre::config
