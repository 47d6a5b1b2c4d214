#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "config/schema/options.hpp"
#include "config/schema/report.hpp"
#include "config/sources/document.hpp"
#include "config/sources/environment.hpp"

/// References to variables in options' values. A value that is wholly `${NAME}` stands for the
/// variable NAME. Inside a longer value, only `${GYRE_VAR_X}` and `${CENTRIFUGO_VAR_X}` do, so that
/// a random secret is never mistaken for a reference.
namespace gyre::config {

/// Whether expanding `text` would replace all of it or a part.
bool has_reference(std::string_view text);

/// Expands the references of one load.
///
/// Ownership: borrows `environment`.
class References {
 public:
  explicit References(const Environment& environment) : environment_{environment} {}

  /// The value to assign to `option`, which a source has `written` at `where`. A reference that
  /// cannot be expanded stays as written in a string, and leaves any other option unchanged.
  /// The items of a ListOfMaps are not expanded: their options are, one by one.
  Value expand(const Option& option, Value written, const std::string& where);

  /// For text that is no option's value. A reference that cannot be expanded stays as written.
  std::string expand_text(const std::string& written);

  /// Records that an option's value refers to the variable of that full name.
  void note_use(const std::string& name) { own_names_.emplace(own_name(name)); }

  /// Whether a reference has named `GYRE_<name>` or `CENTRIFUGO_<name>`.
  bool refers_to(const std::string& name) const { return own_names_.contains(name); }

  /// Call it after the last source: a failed reference is no error if a stronger source has
  /// replaced the value that held it.
  void report_failures(Report& report) const;

 private:
  // These throw DocumentError.
  void expand_scalars(Value& value, bool needs_value);
  void expand_scalar(Value& value, bool needs_value);
  const std::string& look_up(const std::string& name, bool needs_value);

  const Environment& environment_;
  std::set<std::string> own_names_;
  std::map<std::string, Problem> failures_;  // By key.
};

}  // namespace gyre::config
