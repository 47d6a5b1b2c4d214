#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/centrifugo/features.hpp"
#include "config/centrifugo/old_keys.hpp"
#include "config/schema/options.hpp"
#include "config/schema/report.hpp"
#include "config/sources/environment.hpp"

namespace gyre::config {

/// Whether a member's name marks it as a remark, as `//` and `_comment` do in JSON.
bool is_comment_key(std::string_view name);

/// Collects the keys and variables that neither Gyre nor Centrifugo v6 has, and reports them once
/// all sources are read. A key is an error if it belongs to an older Centrifugo, or if ignoring it
/// could switch off a protection. The rest are warnings.
class UnknownKeys {
 public:
  /// `nearby` are the options that the key's section could have.
  void add_key(const Options& nearby, const std::string& key, const std::string& where);
  /// `source` is the file, or the variable, that holds the document.
  void add_old_key(const std::string& key, RenamedKey place, const std::string& source,
                   const std::string& where);
  /// `name` is without its prefix.
  void add_variable(const Options& options, const std::string& name, const Variable& variable);

  /// `options` hold their final values.
  void report_to(const Options& options, const UnsupportedSettings& unsupported,
                 Report& report) const;

 private:
  struct Entry {
    std::string key;  ///< For a variable, the key that its name spells.
    std::string where;
    std::string source;
    std::optional<RenamedKey> new_place;  ///< Set if the key is an old one.
    std::string nearest;
    bool is_nearest_protective = false;
    std::optional<std::string> variable_value;  ///< Set if this is a variable.

    void find_nearest(const Options& options);
  };

  /// `is_also_given` says that the option which the entry stands for has been given as well.
  static Problem problem_for_old(const Entry& entry, const RenamedKey& place,
                                 const Options& options, bool is_also_given);
  static Problem problem_for_unknown(const Entry& entry, bool is_also_given);

  std::vector<Entry> entries_;
};

}  // namespace gyre::config
