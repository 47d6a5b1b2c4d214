#include "util/regex.hpp"

#include <re2/re2.h>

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

bool regex_matches(std::string_view pattern, std::string_view text) {
  std::string cause;
  return Regex::compile(pattern, cause).value().search(text);
}

}  // namespace gyre
