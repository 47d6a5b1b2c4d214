#include "proto/filter.hpp"

#include <algorithm>
#include <compare>
#include <tuple>

#include <boost/crc.hpp>

namespace gyre::proto {
namespace {

/// A number in a form where equal values have equal parts.
struct Decimal {
  bool negative = false;      // Never of zero.
  std::string_view whole;     // Without leading zeros.
  std::string_view fraction;  // Without trailing zeros.
};

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

std::optional<Decimal> parse_decimal(std::string_view text) {
  constexpr std::size_t max_characters = 200;
  constexpr std::size_t max_fraction_digits = 19;
  if (text.size() > max_characters) return std::nullopt;

  const bool minus = text.starts_with('-');
  if (minus || text.starts_with('+')) text.remove_prefix(1);
  const std::size_t point = text.find('.');
  std::string_view whole = text.substr(0, point);
  std::string_view fraction = point == std::string_view::npos ? "0" : text.substr(point + 1);
  if (!is_digits(whole) || !is_digits(fraction) || fraction.size() > max_fraction_digits) {
    return std::nullopt;
  }

  while (whole.starts_with('0')) whole.remove_prefix(1);
  while (fraction.ends_with('0')) fraction.remove_suffix(1);
  return Decimal{minus && !(whole.empty() && fraction.empty()), whole, fraction};
}

/// Unordered, and so neither less, equal nor greater, unless both are numbers.
std::partial_ordering compare_numbers(std::string_view left_text, std::string_view right_text) {
  const auto left = parse_decimal(left_text);
  const auto right = parse_decimal(right_text);
  if (!left || !right) return std::partial_ordering::unordered;
  if (left->negative != right->negative) return right->negative <=> left->negative;

  const auto magnitude = [](const Decimal& number) {
    return std::tuple{number.whole.size(), number.whole, number.fraction};
  };
  return left->negative ? magnitude(*right) <=> magnitude(*left)
                        : magnitude(*left) <=> magnitude(*right);
}

/// Nothing if the publication lacks the tag.
using Tag = std::optional<std::string_view>;

bool is_listed(Tag tag, const FilterNode& leaf) {
  return std::ranges::find(leaf.vals, tag.value_or("")) != leaf.vals.end();
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::partial_ordering order(Tag tag, const FilterNode& leaf) {
  return compare_numbers(tag.value_or(""), leaf.val);
}

enum class Operand { none, val, vals };

struct Comparison {
  std::string_view name;
  Operand operand;
  bool (*holds)(Tag tag, const FilterNode& leaf);
};

constexpr Comparison comparisons[] = {
    {"eq", Operand::val, [](Tag tag, auto& leaf) { return tag == leaf.val; }},
    {"neq", Operand::val, [](Tag tag, auto& leaf) { return tag != leaf.val; }},
    {"in", Operand::vals, [](Tag tag, auto& leaf) { return is_listed(tag, leaf); }},
    {"nin", Operand::vals, [](Tag tag, auto& leaf) { return !is_listed(tag, leaf); }},
    {"ex", Operand::none, [](Tag tag, auto&) { return tag.has_value(); }},
    {"nex", Operand::none, [](Tag tag, auto&) { return !tag.has_value(); }},
    {"sw", Operand::val, [](Tag tag, auto& leaf) { return tag && tag->starts_with(leaf.val); }},
    {"ew", Operand::val, [](Tag tag, auto& leaf) { return tag && tag->ends_with(leaf.val); }},
    {"ct", Operand::val, [](Tag tag, auto& leaf) { return tag && contains(*tag, leaf.val); }},
    {"gt", Operand::val, [](Tag tag, auto& leaf) { return std::is_gt(order(tag, leaf)); }},
    {"gte", Operand::val, [](Tag tag, auto& leaf) { return std::is_gteq(order(tag, leaf)); }},
    {"lt", Operand::val, [](Tag tag, auto& leaf) { return std::is_lt(order(tag, leaf)); }},
    {"lte", Operand::val, [](Tag tag, auto& leaf) { return std::is_lteq(order(tag, leaf)); }},
};

const Comparison* find_comparison(std::string_view name) {
  const auto* found = std::ranges::find(comparisons, name, &Comparison::name);
  return found == std::end(comparisons) ? nullptr : found;
}

std::optional<std::string_view> validate_leaf(const FilterNode& leaf) {
  if (leaf.cmp.empty()) return "a node needs op or cmp";
  const Comparison* comparison = find_comparison(leaf.cmp);
  if (!comparison) return "unknown cmp";

  const Operand operand = comparison->operand;
  if (operand == Operand::val && leaf.val.empty()) return "this cmp needs val";
  if (operand != Operand::val && !leaf.val.empty()) return "this cmp takes no val";
  if (operand == Operand::vals && leaf.vals.empty()) return "this cmp needs vals";
  if (operand != Operand::vals && !leaf.vals.empty()) return "this cmp takes no vals";
  if (operand != Operand::none && leaf.key.empty()) return "this cmp needs key";
  return std::nullopt;
}

bool leaf_matches(const FilterNode& leaf, const StringMap& tags) {
  const Comparison* comparison = find_comparison(leaf.cmp);
  const auto found = tags.find(leaf.key);
  return comparison && comparison->holds(found == tags.end() ? Tag{} : Tag{found->second}, leaf);
}

// Each text and list follows its length, so that no two filters give the same bytes.
void add_to_checksum(const FilterNode& node, boost::crc_32_type& crc) {
  const auto add = [&crc](const std::string& text) {
    const std::string sized = std::to_string(text.size()) + ':' + text;
    crc.process_bytes(sized.data(), sized.size());
  };
  for (const std::string* text : {&node.op, &node.key, &node.cmp, &node.val}) add(*text);
  add(std::to_string(node.vals.size()));
  for (const std::string& value : node.vals) add(value);
  add(std::to_string(node.nodes.size()));
  for (const FilterNode& operand : node.nodes) add_to_checksum(operand, crc);
}

}  // namespace

std::optional<std::string_view> validate(const FilterNode& filter) {
  if (filter.op.empty()) return validate_leaf(filter);
  if (filter.op != "and" && filter.op != "or" && filter.op != "not") return "unknown op";
  if (filter.op == "not" && filter.nodes.size() != 1) return "op 'not' needs exactly one node";
  if (filter.nodes.empty()) return "this op needs at least one node";
  for (const FilterNode& node : filter.nodes) {
    if (const auto cause = validate(node)) return cause;
  }
  return std::nullopt;
}

bool matches(const FilterNode& filter, const StringMap& tags) {
  if (filter.op.empty()) return leaf_matches(filter, tags);
  const auto holds = [&](const FilterNode& node) { return matches(node, tags); };
  if (filter.op == "and") return std::ranges::all_of(filter.nodes, holds);
  if (filter.op == "or") return std::ranges::any_of(filter.nodes, holds);
  return std::ranges::none_of(filter.nodes, holds);
}

std::uint32_t checksum(std::span<const SharedFilter> filters) {
  boost::crc_32_type crc;
  for (const SharedFilter& filter : filters) add_to_checksum(*filter, crc);
  return crc.checksum();
}

}  // namespace gyre::proto
