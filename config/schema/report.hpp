#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gyre::config {

enum class Severity {
  note,     ///< Accepted, and of no consequence.
  warning,  ///< Accepted, but probably not what was meant.
  unknown,  ///< A key or variable that is ignored. A strict check counts it as an error.
  error,
};

/// Something the operator should hear about the configuration. It never holds a secret.
struct Problem {
  Severity severity = Severity::error;
  std::string where;  ///< `file:line`, a variable or a flag. Empty for a default value.
  std::string key;
  std::string problem;
  std::string remedy;
};

/// One line: `where: key: problem; remedy`, without the parts that are empty.
std::string to_string(const Problem& problem);

/// Collects problems, and remembers where each key was set so that they can point there.
class Report {
 public:
  void set_origin(const std::string& key, std::string where);
  /// For a key that is written with no value. It is not set, but a problem can point there.
  void set_blank(const std::string& key, std::string where) { blanks_[key] = std::move(where); }
  bool is_set(std::string_view key) const { return origins_.contains(key); }
  /// Where the key or, failing that, the section around it was set.
  std::string origin_of(std::string_view key) const;
  /// Where the section or, failing that, a key in it was set.
  std::string origin_within(const std::string& section) const;

  /// An empty `where` becomes origin_of() the key. Such a problem is dropped if its key already has
  /// an error, since it is then most likely a consequence of that error.
  void add(Problem problem);
  void error(std::string key, std::string problem, std::string remedy);
  void warn(std::string key, std::string problem, std::string remedy);

  const std::vector<Problem>& problems() const { return problems_; }
  bool has_errors() const { return !failed_keys_.empty(); }
  bool has_error(const std::string& key) const { return failed_keys_.contains(key); }

 private:
  std::vector<Problem> problems_;
  std::map<std::string, std::string, std::less<>> origins_;
  std::map<std::string, std::string, std::less<>> blanks_;
  std::set<std::string> failed_keys_;
};

}  // namespace gyre::config
