#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "config/centrifugo/features.hpp"
#include "config/schema/options.hpp"
#include "config/schema/report.hpp"
#include "config/sources/document.hpp"
#include "config/sources/references.hpp"
#include "config/sources/unknown_keys.hpp"

namespace gyre::config {

/// What the sources of one load share.
struct LoadState {
  Report& report;
  std::vector<NamedList> lists;
  References references;
  UnsupportedSettings unsupported;
  UnknownKeys unknown;
};

/// Assigns one document's values to the options that its keys name. It reports repeated keys, and
/// passes on the keys that name no option. A document is the configuration file, or the JSON in a
/// variable.
///
/// Ownership: borrows `load`.
class DocumentReader {
 public:
  DocumentReader(std::string source, bool has_lines, LoadState& load)
      : source_{std::move(source)}, has_lines_{has_lines}, load_{load} {}

  /// Makes it ignore a list that a variable replaces.
  void skip(const NamedList& list) { skipped_.insert(list.key); }

  /// Reads `value`, whose key is `key`. That is empty for a document's root.
  void read(const Options& options, const std::string& key, const Value& value);
  void read_option(const Option& option, const Value& written);
  void read_unsupported(const std::string& key, const Value& value);

 private:
  void read_members(const Options& options, const std::string& key, const Value& map);
  void read_old(const std::string& key, const RenamedKey& place, const Value& value);
  void read_named_list(const NamedList& list, const Value& written);
  bool is_list_of_maps(const std::string& key, const Value& list, const char* remedy);
  /// Reports an error unless this is the key's first occurrence. Nesting and dots can spell one key
  /// in several ways.
  bool is_first(const std::string& key, const Value& value);

  void report_repeat(const std::string& key, const Value& value, int first_line);
  void fail(const std::string& key, const Value& value, std::string problem, std::string remedy);
  std::string where(const Value& value) const;

  std::string source_;
  bool has_lines_;
  LoadState& load_;
  std::set<std::string> skipped_;
  std::map<std::string, int> lines_;
  int unnamed_ = 0;
};

}  // namespace gyre::config
