#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "config/schema/report.hpp"

/// Keys that Centrifugo has and that are not options of Gyre. Keys here are glob patterns.
namespace gyre::config {

/// A feature that Gyre lacks. Its keys are accepted, and switching it on is an error. To build
/// one, delete its rows and add its options.
struct MissingFeature {
  std::string_view name;
  /// Any key that matches asks for the feature. But if the pattern covers a section together with
  /// its `enabled`, and that is given, it alone decides.
  std::string_view switch_key;
  std::string_view other_keys;
  /// What the switch says when off, besides nothing at all.
  std::string_view off = "false";
  /// A boolean key without which the switch does not count.
  std::string_view gate;
  /// If not empty, the one value of the switch that asks for the feature.
  std::string_view on;
};

std::span<const MissingFeature> missing_features();

/// Tuning that has no meaning in Gyre.
std::span<const std::string_view> inert_keys();

/// Whether a value asks for nothing: it is empty, false or zero.
bool is_zero(std::string_view value);

bool is_foreign_key(std::string_view key);
/// Whether `key` is one that such keys lie under.
bool is_foreign_section(const std::string& key);
/// `name` is without its prefix.
bool is_foreign_variable(std::string_view name);

/// Gathers what the sources say about such keys, to judge it once the last has spoken.
class ForeignSettings {
 public:
  /// `key` may be spelled as a variable. A later value replaces an earlier one.
  void set(const std::string& key, std::string_view value, const std::string& where);

  bool is_set(const std::string& key) const { return find(key) != nullptr; }

  /// Sees each value given to an option, and tells whether it names a missing feature and is so
  /// not for the option to judge.
  [[nodiscard]] bool claims(const std::string& key, std::string_view value,
                            const std::string& where);

  /// An error for each missing feature that is on, and a note for each inert key that is set.
  void judge(Report& report) const;

 private:
  struct Setting {
    std::string key;
    std::string value;
    std::string where;
  };

  const Setting* find(std::string_view key) const;
  bool is_on(const MissingFeature& feature, const Setting& setting) const;
  void judge_feature(const MissingFeature& feature, Report& report) const;
  void judge_ban_storage(Report& report) const;

  std::map<std::string, Setting> by_variable_;
};

}  // namespace gyre::config
