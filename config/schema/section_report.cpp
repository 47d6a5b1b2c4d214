#include "config/schema/section_report.hpp"

#include "config/schema/options.hpp"
#include "util/regex.hpp"

namespace gyre::config {

SectionReport SectionReport::item(std::string_view name, std::string_view id) const {
  return SectionReport{report_, item_key(key(name), id)};
}

std::string SectionReport::key(std::string_view name) const {
  return key_ + (key_.empty() || name.empty() ? "" : ".") + std::string{name};
}

void SectionReport::error(std::string_view name, std::string problem, std::string remedy) const {
  report_.error(key(name), std::move(problem), std::move(remedy));
}

void SectionReport::warn(std::string_view name, std::string problem, std::string remedy) const {
  report_.warn(key(name), std::move(problem), std::move(remedy));
}

void SectionReport::require_switch(std::string_view name, const std::string& consequence,
                                   const std::string& on, const std::string& off) const {
  // There is no origin if the report is not that of a load, and so does not know what was set.
  const std::string where = report_.origin_within(key_);
  if (where.empty() || is_set(name) || report_.has_error(key(name))) return;
  report_.add({Severity::error, where, key(name), "is not set, so " + consequence,
               "add `" + key(name) + ": " + on + "`, or `" + off + "` if that is meant"});
}

void SectionReport::require_enabled(bool is_filled_in, const std::string& consequence) const {
  if (is_filled_in) require_switch("enabled", consequence, "true", "false");
}

void SectionReport::require_not_empty(std::string_view name, std::string_view value) const {
  if (value.empty()) error(name, "is empty", "give it at least one character");
}

void SectionReport::check_item_name(std::string_view id, bool is_taken,
                                    const std::string& noun) const {
  if (!regex_matches(R"(^[-\w.]{2,}$)", id)) {
    error("name", id.empty() ? "is missing" : "is not a valid name",
          "use two or more ASCII letters, digits, hyphens, underscores or dots");
  } else if (is_taken) {
    error("name", "is taken by an earlier " + noun, "rename or remove one");
  }
}

}  // namespace gyre::config
