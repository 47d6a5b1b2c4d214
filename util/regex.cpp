#include "util/regex.hpp"

#include <cstdint>

#include <re2/re2.h>
#include <re2/set.h>

#include "util/strings.hpp"

namespace gyre {

struct Regex::Program : RE2 {
  using RE2::RE2;
};

std::optional<Regex> Regex::compile(std::string_view pattern, std::string& cause) {
  RE2::Options options;
  options.set_log_errors(false);
  auto program = std::make_shared<const Program>(std::string{pattern}, options);
  if (program->ok()) return Regex{std::move(program)};
  cause = program->error();
  return std::nullopt;
}

bool Regex::search(std::string_view text) const {
  return program_->Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, nullptr, 0);
}

std::optional<std::map<std::string, std::string>> Regex::capture(std::string_view text,
                                                                 Extent extent) const {
  const int count = program_->NumberOfCapturingGroups() + 1;
  std::vector<re2::StringPiece> groups(count);
  const RE2::Anchor anchor = extent == Extent::whole ? RE2::ANCHOR_BOTH : RE2::UNANCHORED;
  if (!program_->Match({text.data(), text.size()}, 0, text.size(), anchor, groups.data(), count)) {
    return std::nullopt;
  }
  std::map<std::string, std::string> named;
  for (const auto& [name, index] : program_->NamedCapturingGroups()) {
    named.emplace(name, std::string{groups[index].begin(), groups[index].end()});
  }
  return named;
}

std::vector<std::string> Regex::group_names() const {
  std::vector<std::string> names;
  for (const auto& [name, index] : program_->NamedCapturingGroups()) names.push_back(name);
  return names;
}

struct RegexSet::Program : RE2::Set {
  using RE2::Set::Set;
};

std::optional<RegexSet> RegexSet::compile(std::span<const std::string_view> patterns,
                                          std::size_t max_bytes, std::string& cause) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_max_mem(static_cast<std::int64_t>(max_bytes));
  auto program = std::make_shared<Program>(options, RE2::ANCHOR_BOTH);
  for (const std::string_view pattern : patterns) {
    if (program->Add({pattern.data(), pattern.size()}, &cause) >= 0) continue;
    cause = "the regex " + quote(pattern) + " is invalid: " + quote(cause);
    return std::nullopt;
  }
  if (program->Compile()) return RegexSet{std::move(program)};
  cause = "the regexes need more than " + std::to_string(max_bytes >> 10) + " KiB when compiled";
  return std::nullopt;
}

std::vector<int> RegexSet::whole_matches(std::string_view text) const {
  std::vector<int> indexes;
  program_->Match({text.data(), text.size()}, &indexes);
  return indexes;
}

bool regex_requires_prefix(std::string_view pattern, std::string_view prefix) {
  // RE2 rounds the upper bound up in its last byte, so the bounds must be longer than the prefix.
  const int length = static_cast<int>(prefix.size()) + 8;
  std::string min;
  std::string max;
  return RE2{std::string{pattern}, RE2::Quiet}.PossibleMatchRange(&min, &max, length) &&
         min.starts_with(prefix) && max.starts_with(prefix);
}

bool regex_matches(std::string_view pattern, std::string_view text) {
  std::string cause;
  return Regex::compile(pattern, cause).value().search(text);
}

}  // namespace gyre
