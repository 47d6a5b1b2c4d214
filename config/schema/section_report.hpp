#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/schema/report.hpp"

namespace gyre::config {

/// Adds problems to a Report, which it borrows, under the keys of one section. A `name` is relative
/// to that section, and an empty name means the section itself.
class SectionReport {
 public:
  explicit SectionReport(Report& report, std::string key = "")
      : report_{report}, key_{std::move(key)} {}

  SectionReport under(std::string_view name) const { return SectionReport{report_, key(name)}; }
  /// For the item of the list `name` that has this name or index.
  SectionReport item(std::string_view name, std::string_view id) const;

  Report& whole() const { return report_; }
  std::string key(std::string_view name) const;
  bool is_set(std::string_view name) const { return report_.is_set(key(name)); }

  void error(std::string_view name, std::string problem, std::string remedy) const;
  void warn(std::string_view name, std::string problem, std::string remedy) const;

  /// Refuses a section that is filled in but would do nothing, because no source sets its switch
  /// `name`. Setting the switch, even to `off`, shows that the operator knows of it.
  void require_switch(std::string_view name, const std::string& consequence, const std::string& on,
                      const std::string& off) const;
  /// The same for the usual switch, `enabled`.
  void require_enabled(bool is_filled_in, const std::string& consequence =
                                              "the keys beside it would do nothing") const;

  void require_not_empty(std::string_view name, std::string_view value) const;

  /// Each item of the named list `name` needs a valid name of its own. `noun` says what an item is.
  template <class Item>
  void require_item_names(std::string_view name, const std::vector<Item>& items,
                          const std::string& noun) const {
    std::set<std::string_view> seen;
    for (const Item& each : items) {
      item(name, each.name).check_item_name(each.name, !seen.insert(each.name).second, noun);
    }
  }

 private:
  void check_item_name(std::string_view id, bool is_taken, const std::string& noun) const;

  Report& report_;
  std::string key_;
};

}  // namespace gyre::config
