#include "config/schema/report.hpp"

#include <algorithm>

namespace gyre::config {

std::string to_string(const Problem& problem) {
  std::string line;
  if (!problem.where.empty()) line += problem.where + ": ";
  if (!problem.key.empty()) line += problem.key + ": ";
  line += problem.problem;
  if (!problem.remedy.empty()) line += "; " + problem.remedy;
  // Keys and values are quoted from files, and must not send control codes to the terminal.
  std::replace_if(line.begin(), line.end(), [](unsigned char c) { return c < ' '; }, '?');
  return line;
}

void Report::set_origin(const std::string& key, std::string where) {
  origins_[key] = std::move(where);
}

void Report::add(Problem problem) {
  if (problem.where.empty()) {
    if (!problem.key.empty() && failed_keys_.contains(problem.key)) return;
    problem.where = origin_of(problem.key);
  }
  if (problem.severity == Severity::error) failed_keys_.insert(problem.key);
  problems_.push_back(std::move(problem));
}

void Report::error(std::string key, std::string problem, std::string remedy) {
  add({Severity::error, "", std::move(key), std::move(problem), std::move(remedy)});
}

void Report::warn(std::string key, std::string problem, std::string remedy) {
  add({Severity::warning, "", std::move(key), std::move(problem), std::move(remedy)});
}

std::string Report::origin_of(std::string_view key) const {
  while (!key.empty()) {
    if (const auto found = origins_.find(key); found != origins_.end()) return found->second;
    if (const auto found = blanks_.find(key); found != blanks_.end()) return found->second;
    const std::size_t dot = key.rfind('.');
    key = key.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
  return "";
}

std::string Report::origin_within(const std::string& section) const {
  if (const auto found = origins_.find(section); found != origins_.end()) return found->second;
  const std::string prefix = section + '.';
  const auto first = origins_.lower_bound(prefix);
  return first != origins_.end() && first->first.starts_with(prefix) ? first->second : "";
}

}  // namespace gyre::config
