#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/schema/options.hpp"

/// How a section declares its options. To add one, give the section's struct a member whose
/// initialiser is the default, and give its `add_rows` a row:
///
///     OPTION(max_batch_commands, "Commands in one request.", kPositiveCount).reloads();
///
/// A rule that the type and the range cannot express goes in the section's `validate`.
namespace gyre::config {

constexpr std::int64_t kGiB = std::int64_t{1} << 30;
constexpr std::int64_t kMaxCount = std::numeric_limits<std::int32_t>::max();
// Longer than anyone needs, yet adding it twice to a clock's reading cannot overflow.
constexpr std::int64_t kCentury = Duration{std::chrono::hours{24 * 365 * 100}}.count();
constexpr std::int64_t kHour = Duration{std::chrono::hours{1}}.count();

constexpr Range kCount{0, kMaxCount};
constexpr Range kPositiveCount{1, kMaxCount};
constexpr Range kMessageBytes{1, kGiB};
constexpr Range kQueueBytes{1, 1024 * kGiB};
constexpr Range kTime{0, kCentury};
constexpr Range kPositiveTime{1, kCentury};
constexpr Range kSignedTime{-kCentury, kCentury};
constexpr Range kDelay{0, kHour};

/// Sets the properties of the row that was just added. `Option` says what each means.
class Row {
 public:
  explicit Row(Option& option) : option_{option} {}

  Row secret(Secret part) { return set(option_.secret, part); }
  Row risk(std::string_view warning) { return set(option_.risk, warning); }
  Row if_negative(std::int64_t value) { return set(option_.if_negative, std::optional{value}); }
  Row reloads() { return set(option_.reloads, true); }
  Row protective() { return set(option_.protective, true); }
  Row ignored_if(bool condition) { return set(option_.ignored, condition); }

 private:
  template <class Property>
  Row set(Property& property, Property value) {
    property = value;
    return *this;
  }

  Option& option_;
};

/// Appends the rows of one section to a table, which it borrows.
class Rows {
 public:
  explicit Rows(Options& table, std::string prefix = "") : table_{&table} {
    shared_.key = std::move(prefix);
  }

  // Each of these returns a copy that gives the prefix or the property to all rows that it adds.
  [[nodiscard]] Rows under(std::string_view section) const;
  [[nodiscard]] Rows reloading() const;
  [[nodiscard]] Rows protective() const;

  Row add(std::string_view name, Option::Member member, std::string_view meaning,
          Range range = {}) const;

  /// Adds a list of maps. `add_item` adds the rows of one item.
  template <class Item>
  Row add_list(std::string_view name, std::vector<Item>& list, void (*add_item)(const Rows&, Item&),
               std::string_view meaning) const {
    return add(name,
               ListOfMaps{[&list] { return list.size(); },
                          [&list](std::size_t count) { list.assign(count, {}); },
                          item_options(list, add_item, shared_.protective)},
               meaning);
  }

  template <class Item>
  static ItemOptions item_options(std::vector<Item>& list, void (*add_item)(const Rows&, Item&),
                                  bool is_protective = false) {
    return [&list, add_item, is_protective](std::size_t index, const std::string& prefix) {
      Options options;
      const Rows rows{options, prefix};
      add_item(is_protective ? rows.protective() : rows, list[index]);
      return options;
    };
  }

 private:
  Options* table_;
  Option shared_;  // Each new row starts as a copy of this. Its key is the prefix.
};

/// Adds a row for `in.member` to `rows`. The member spells the key, so the two cannot drift apart.
#define OPTION(member, ...) rows.add(#member, &in.member, __VA_ARGS__)

/// Binds a member of an enumeration type, which takes one of `values` by its name.
template <class Enum>
Choice choice(Enum* member, const std::vector<std::pair<std::string, Enum>>& values) {
  Choice bound;
  for (const auto& [name, value] : values) bound.names.push_back(name);
  bound.get = [member, values] {
    const auto found = std::ranges::find(values, *member, &std::pair<std::string, Enum>::second);
    return static_cast<std::size_t>(found - values.begin());
  };
  bound.set = [member, values](std::size_t position) { *member = values.at(position).second; };
  return bound;
}

}  // namespace gyre::config
