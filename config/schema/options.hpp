#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/config.hpp"

/// The table of options. Files, variables, flags, printed defaults and the reference all come from
/// it: to add an option, add its member to config.hpp and its row to options.cpp or to
/// the *_options.cpp of its subject.
namespace gyre::config {

/// An enumeration's member, by the position of its value in `names`.
struct Choice {
  std::vector<std::string> names;
  std::function<std::size_t()> get;
  std::function<void(std::size_t)> set;
  bool lenient = false;  ///< An unknown name is a warning, and changes nothing.
};

struct Option;
using Options = std::vector<Option>;

/// A list whose items are made of options.
struct Records {
  std::function<std::size_t()> size;
  std::function<void(std::size_t)> reset;  ///< To so many blank items.
  /// One item's options, with keys that start with the prefix.
  std::function<Options(std::size_t index, const std::string& prefix)> item;
};

/// A list whose items have names, by which variables reach their options.
struct NamedList {
  std::string key;
  std::function<std::vector<std::string>()> names;
  /// Adds a blank item and returns its name. The other items' options are then stale.
  std::function<std::string&()> append;
  /// One item's options but its name, with keys that start with the prefix.
  std::function<Options(std::size_t index, const std::string& prefix)> item;
};

/// Inclusive; in nanoseconds for a duration.
struct Range {
  std::int64_t min = 0;
  std::int64_t max = 0;
};

/// What in an option's value must not become known. config/secrets.hpp has the rules.
enum class Secret {
  none,
  hmac_key,
  password,
  remote_password,  ///< One that another server has chosen, and that Gyre presents to it.
  opaque,           ///< The value, or each value of a map, with no advised length.
  in_url,           ///< The password and the query of a URL, or of each URL of a list.
  in_urls,          ///< The same, for URLs separated by commas.
};

/// One option, bound to its member in one Config, which must outlive it.
struct Option {
  using Member = std::variant<bool*, std::int64_t*, std::optional<std::int64_t>*, Duration*,
                              std::string*, std::vector<std::string>*, StringMap*, Choice, Records>;

  std::string key;
  Member member;
  std::string_view meaning;  ///< One sentence or two, in Markdown.
  Range range;               ///< For integers and durations.
  Secret secret = Secret::none;
  /// For a boolean with `insecure` in its name: what it opens, as its warning says.
  std::string_view risk;
};

constexpr std::string_view kNamespacesKey = "channel.namespaces";
constexpr std::string_view kWithoutNamespaceKey = "channel.without_namespace";
constexpr std::string_view kRpcNamespacesKey = "rpc.namespaces";
constexpr std::string_view kProxiesKey = "proxies";

/// Every option outside the named lists.
Options options_of(Config& config);

std::vector<NamedList> named_lists_of(Config& config);

/// Every option, with those of each item of the named lists but its name.
Options all_options_of(Config& config);

const Option* find_option(const Options& options, std::string_view key);

/// How messages name a list's item: `channel.namespaces[chat]`.
std::string item_key(std::string_view list, std::string_view name);

/// The key's variable, without `GYRE_`: `CHANNEL_NAMESPACES_CHAT_PRESENCE`.
std::string variable_of(std::string_view key);

}  // namespace gyre::config
