#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/schema/types.hpp"

/// An option is one row of the table that files, variables, flags, reloads, printed defaults and
/// the reference all work from. config/schema/rows.hpp shows how a section declares its rows.
namespace gyre::config {

/// Reads and writes a member of an enumeration type, by the position of its value in `names`.
struct Choice {
  std::vector<std::string> names;
  std::function<std::size_t()> get;
  std::function<void(std::size_t)> set;
  bool lenient = false;  ///< If true, an unknown name only gets a warning, and changes nothing.
};

struct Option;
using Options = std::vector<Option>;

/// Returns the options of a list's item, with keys that start with `prefix`.
using ItemOptions = std::function<Options(std::size_t index, const std::string& prefix)>;

/// A list whose items are made of options. The whole list is the value of one option.
struct ListOfMaps {
  std::function<std::size_t()> size;
  std::function<void(std::size_t)> reset;  ///< Replaces the items by that many default ones.
  ItemOptions item;
};

/// A list whose items have names, such as `channel.namespaces`. Each option of an item has a key
/// and a variable of its own, which contain the item's name.
struct NamedList {
  std::string key;
  std::function<std::vector<std::string>()> names;
  /// Adds a default item and returns its name. This invalidates the options of the other items.
  std::function<std::string&()> append;
  ItemOptions item;  ///< The name is not among them.

  /// The options of all items, with keys such as `channel.namespaces[chat].presence`.
  Options options() const;
};

/// Both ends are included. For a duration they are in nanoseconds.
struct Range {
  std::int64_t min = 0;
  std::int64_t max = 0;
};

/// Which part of an option's value is secret. config/schema/secrets.hpp has the rules.
enum class Secret {
  none,
  hmac_key,
  password,
  remote_password,  ///< A password that Gyre presents to another server, which has chosen it.
  opaque,           ///< The whole value, or each value of a map. No length is advised.
  in_url,           ///< The password and the query of a URL, or of each URL of a list.
  in_urls,          ///< The same, for URLs separated by commas.
};

/// One option, bound to its member in one configuration, which must outlive it.
struct Option {
  using Member =
      std::variant<bool*, std::int64_t*, std::optional<std::int64_t>*, Duration*, std::string*,
                   std::vector<std::string>*, StringMap*, Choice, ListOfMaps>;

  std::string key;
  Member member;
  std::string_view meaning;  ///< One or two sentences of Markdown, for docs/options.md.
  Range range;               ///< For integers and durations.
  Secret secret = Secret::none;
  /// What a negative number stands for, in an option where Centrifugo takes one for "no limit".
  std::optional<std::int64_t> if_negative;
  /// A boolean with `insecure` in its name gets a warning when it is on. This is its text.
  std::string_view risk;
  /// A change takes effect on SIGHUP. The server must read such an option from its current
  /// settings, never from a copy made at the start.
  bool reloads = false;
  /// The default lets in more than a value that an operator would set. A misspelling of the key,
  /// or a reference to an empty variable, is therefore an error and not just a warning.
  bool protective = false;
  /// The server does not act on it, given the values that the configuration had when it was bound.
  bool ignored = false;
};

const Option* find_option(const Options& options, std::string_view key);

/// Whether the key of some option starts with `section` and a dot.
bool has_section(const Options& options, const std::string& section);

/// Both must be the same option, of two configurations.
void copy_value(const Option& from, const Option& to);

/// How messages name a list's item: `channel.namespaces[chat]`.
std::string item_key(std::string_view list, std::string_view name);

/// The key's variable, without `GYRE_`: `CHANNEL_NAMESPACES_CHAT_PRESENCE`.
std::string variable_of(std::string_view key);

}  // namespace gyre::config
