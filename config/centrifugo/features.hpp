#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "config/schema/report.hpp"

/// The keys that Centrifugo has and Gyre does not support. They are given as glob patterns.
namespace gyre::config {

/// A feature that Gyre lacks. Its keys are accepted, and switching it on is an error. To build
/// one, delete its rows and add its options.
struct MissingFeature {
  std::string_view name;
  /// Setting any key that matches switches the feature on. The exception is a section whose
  /// `enabled` is given: then only that counts.
  std::string_view switch_key;
  std::string_view other_keys;
  /// The value that means off. An empty or zero value does too.
  std::string_view off = "false";
  /// A boolean key without which the switch does not count.
  std::string_view gate;
  /// If not empty, the one value of the switch that asks for the feature.
  std::string_view on;
};

std::span<const MissingFeature> missing_features();

/// Tuning options that are accepted, but have no effect in Gyre.
std::span<const std::string_view> keys_without_effect();

/// Whether a value asks for nothing: it is empty, false or zero.
bool is_zero(std::string_view value);

bool is_unsupported_key(std::string_view key);
/// Whether `key` is a section that holds unsupported keys.
bool is_unsupported_section(const std::string& key);
/// `name` is without its prefix.
bool is_unsupported_variable(std::string_view name);

/// Collects the values of unsupported keys from all sources, and reports on the final ones.
class UnsupportedSettings {
 public:
  /// `key` may be spelled as a variable. A later value replaces an earlier one.
  void set(const std::string& key, std::string_view value, const std::string& where);

  bool is_set(const std::string& key) const { return find(key) != nullptr; }

  /// Call it with each value that is assigned to an option. Returns true if the value asks for a
  /// missing feature, in which case report_to() reports it and the option must not.
  [[nodiscard]] bool names_missing_feature(const std::string& key, std::string_view value,
                                           const std::string& where);

  /// Adds an error for each missing feature that is on, and a note for each key without effect that
  /// is set.
  void report_to(Report& report) const;

 private:
  struct Setting {
    std::string key;
    std::string value;
    std::string where;
  };

  const Setting* find(std::string_view key) const;
  bool is_on(const MissingFeature& feature, const Setting& setting) const;
  void check_feature(const MissingFeature& feature, Report& report) const;
  void check_ban_storage(Report& report) const;

  std::map<std::string, Setting> by_variable_;
};

}  // namespace gyre::config
