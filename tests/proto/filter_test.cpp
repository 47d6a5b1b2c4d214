#include "proto/filter.hpp"

#include <gtest/gtest.h>

#include "tests/proto/dice.hpp"

namespace gyre::proto::testing {
namespace {

/// The names of the comparisons that hold between a tag and an operand.
std::string holding(std::initializer_list<std::string> comparisons, const StringMap& tags,
                    FilterNode leaf) {
  std::string names;
  leaf.key = "k";
  for (const std::string& cmp : comparisons) {
    leaf.cmp = cmp;
    EXPECT_EQ(validate(leaf), std::nullopt);
    if (matches(leaf, tags)) names += (names.empty() ? "" : " ") + cmp;
  }
  return names;
}

StringMap tag(const std::string& value) { return {{"k", value}}; }
const StringMap no_tag{{"other", "1"}};

/// One of <, = and >, or ? if no numeric comparison holds.
char order(const std::string& value, const std::string& operand) {
  const std::map<std::string, char> signs{
      {"lt lte", '<'}, {"lte gte", '='}, {"gte gt", '>'}, {"", '?'}};
  return signs.at(holding({"lt", "lte", "gte", "gt"}, tag(value), {.val = operand}));
}

TEST(Filter, ComparesTextBytewise) {
  const auto against_ab = [](const StringMap& tags) {
    return holding({"eq", "neq", "sw", "ew", "ct"}, tags, {.val = "ab"});
  };
  EXPECT_EQ(against_ab(tag("ab")), "eq sw ew ct");
  EXPECT_EQ(against_ab(tag("abc")), "neq sw ct");
  EXPECT_EQ(against_ab(tag("cab")), "neq ew ct");
  EXPECT_EQ(against_ab(tag("cabc")), "neq ct");
  EXPECT_EQ(against_ab(tag("AB")), "neq");
  EXPECT_EQ(against_ab(no_tag), "neq");
}

TEST(Filter, LooksAMissingTagUpInAListAsTheEmptyString) {
  EXPECT_EQ(holding({"in", "nin"}, tag("b"), {.vals = {"a", "b"}}), "in");
  EXPECT_EQ(holding({"in", "nin"}, tag("c"), {.vals = {"a", "b"}}), "nin");
  EXPECT_EQ(holding({"in", "nin"}, no_tag, {.vals = {"a"}}), "nin");
  EXPECT_EQ(holding({"in", "nin"}, no_tag, {.vals = {"a", ""}}), "in");
}

TEST(Filter, AnEmptyTagExists) {
  EXPECT_EQ(holding({"ex", "nex"}, tag(""), {}), "ex");
  EXPECT_EQ(holding({"ex", "nex"}, no_tag, {}), "nex");
}

TEST(Filter, ComparesNumbersAsExactDecimals) {
  EXPECT_EQ(order("9", "10"), '<');
  EXPECT_EQ(order("-9", "-10"), '>');
  EXPECT_EQ(order("0.5", "0.25"), '>');
  EXPECT_EQ(order("-0.5", "0.25"), '<');
  EXPECT_EQ(order("+2", "02.000"), '=');
  EXPECT_EQ(order("-0.0", "0"), '=');
  // Doubles take each of these pairs for equal.
  EXPECT_EQ(order("9007199254740993", "9007199254740992"), '>');
  EXPECT_EQ(order("0.1", "0.1000000000000000001"), '<');
  EXPECT_EQ(order(std::string(200, '9'), std::string(199, '9') + "8"), '>');
}

TEST(Filter, NoNumericComparisonHoldsOfWhatIsNotANumber) {
  for (const std::string text : {"1e3", ".5", "5.", " 1", "1 ", "-", "+-1", "1.2.3", "0x1", "NaN",
                                 "0.12345678901234567890"}) {
    EXPECT_EQ(order(text, "1"), '?') << text;
    EXPECT_EQ(order("1", text), '?') << text;
    EXPECT_EQ(order(text, text), '?') << text;
  }
  EXPECT_EQ(order(std::string(201, '9'), "1"), '?');
  EXPECT_EQ(holding({"lt", "lte", "gte", "gt"}, no_tag, {.val = "0"}), "");
}

TEST(Filter, OrdersDecimalsAsTheirHundredthsAreOrdered) {
  for_each_seed(1000, [](Dice& dice) {
    const auto spelled = [&](int hundredths) {
      std::string text{hundredths < 0 ? "-" : dice.pick({"", "+"})};
      text += dice.pick({"", "00"});
      text += std::to_string(std::abs(hundredths) / 100) + ".";
      text += std::to_string(100 + std::abs(hundredths) % 100).substr(1);
      return text += dice.pick({"", "00"});
    };
    const int left = static_cast<int>(dice.below(2400)) - 1200;
    const int right = dice.one_in(4) ? left : static_cast<int>(dice.below(2400)) - 1200;
    const std::string value = spelled(left);
    EXPECT_EQ(order(value, spelled(right)), left < right ? '<' : left == right ? '=' : '>');
  });
}

const FilterNode yes{.key = "k", .cmp = "ex"};
const FilterNode no{.key = "k", .cmp = "nex"};

bool holds(const FilterNode& filter) {
  EXPECT_EQ(validate(filter), std::nullopt);
  return matches(filter, tag("v"));
}

TEST(Filter, CombinesConditions) {
  EXPECT_TRUE(holds({.op = "and", .nodes = {yes, yes}}));
  EXPECT_FALSE(holds({.op = "and", .nodes = {yes, no}}));
  EXPECT_TRUE(holds({.op = "or", .nodes = {no, yes}}));
  EXPECT_FALSE(holds({.op = "or", .nodes = {no, no}}));
  EXPECT_FALSE(holds({.op = "not", .nodes = {yes}}));
  EXPECT_TRUE(holds({.op = "not", .nodes = {{.op = "and", .nodes = {yes, no}}}}));
}

TEST(Filter, IgnoresSurplusFieldsAndNeedsNoKeyToTestExistence) {
  EXPECT_TRUE(holds({.op = "or", .key = "k", .cmp = "bogus", .val = "x", .nodes = {yes}}));
  EXPECT_TRUE(holds({.key = "k", .cmp = "ex", .nodes = {{.op = "bogus"}}}));
  EXPECT_TRUE(holds({.cmp = "nex"}));
}

TEST(Filter, SaysWhatIsMalformed) {
  EXPECT_EQ(validate({}), "a node needs op or cmp");
  EXPECT_EQ(validate({.op = "xor", .nodes = {yes}}), "unknown op");
  EXPECT_EQ(validate({.op = "and"}), "this op needs at least one node");
  EXPECT_EQ(validate({.op = "not", .nodes = {yes, no}}), "op 'not' needs exactly one node");
  EXPECT_EQ(validate({.op = "or", .nodes = {yes, {.key = "k", .cmp = "EQ"}}}), "unknown cmp");
  EXPECT_EQ(validate({.key = "k", .cmp = "eq"}), "this cmp needs val");
  EXPECT_EQ(validate({.key = "k", .cmp = "in"}), "this cmp needs vals");
  EXPECT_EQ(validate({.key = "k", .cmp = "ex", .val = "v"}), "this cmp takes no val");
  EXPECT_EQ(validate({.key = "k", .cmp = "eq", .val = "v", .vals = {""}}),
            "this cmp takes no vals");
  EXPECT_EQ(validate({.cmp = "eq", .val = "v"}), "this cmp needs key");
}

}  // namespace
}  // namespace gyre::proto::testing
