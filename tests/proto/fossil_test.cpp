#include "proto/fossil.hpp"

#include <gtest/gtest.h>

#include "tests/proto/dice.hpp"
#include "tests/support/apply_delta.hpp"
#include "util/utf8.hpp"

namespace gyre::proto::testing {
namespace {

const std::string first = R"({"text":"the quick brown fox jumps over the lazy dog","n":1})";
const std::string second = R"({"text":"the quick brown fox jumps over the lazy dog","n":2})";
const std::string first_to_second = "x\nv@0,2:2}1uaIUS;";

/// The delta, once it has been seen to apply.
std::string checked_delta(const std::string& base, const std::string& target) {
  std::string delta = create_delta(base, target);
  EXPECT_TRUE(apply_delta(base, delta) == target);
  return delta;
}

TEST(Fossil, WritesAndAppliesTheFormat) {
  EXPECT_EQ(create_delta(first, second), first_to_second);
  EXPECT_EQ(apply_delta(first, first_to_second), second);
}

TEST(Fossil, EitherSideMayBeEmptyOrShort) {
  EXPECT_EQ(checked_delta("", ""), "0\n0;");
  EXPECT_EQ(checked_delta(first, ""), "0\n0;");
  EXPECT_EQ(checked_delta("", "\x01"),
            "1\n1:\x01"
            "10000;");  // The checksum is 2^24.
  EXPECT_GT(checked_delta("short", first).size(), first.size());
}

TEST(Fossil, AppliesCopiesInAnyOrderAndOfNoLength) {
  EXPECT_EQ(apply_delta({"\1\0\0\0", 4}, "4\n3@1,0@0,1@0,1;"), std::string("\0\0\0\1", 4));
}

TEST(Fossil, RefusesABadDelta) {
  for (const char* delta : {
           "x\nv@3,2:2}1uaIUS;",       // Copies past the end of the base.
           "x\nv@3~~~~~,2:2}1uaIUS;",  // From an offset that would wrap around.
           "x\nv@400000,2:2}1uaIUS;",  // From 2^32.
           "x\nv@0,z:2}1uaIUS;",       // Inserts past the end of the delta.
           "w\nv@0,2:2}1uaIUS;",       // Makes more than it declares.
           "3~~~~~\nv@0,2:2}1uaIUS;",  // Makes far less.
           "x\nv@0,2:2}1uaIUT;",       // Has the wrong checksum.
           "x\nv#0,2:2}1uaIUS;",       // Has an unknown instruction.
           "x\nv@0,2:2}1uaIUS;extra",  // Goes on after its end.
       }) {
    EXPECT_EQ(apply_delta(first, delta), std::nullopt) << delta;
  }
  for (std::size_t size = 0; size < first_to_second.size(); ++size) {
    EXPECT_EQ(apply_delta(first, first_to_second.substr(0, size)), std::nullopt) << size;
  }
  EXPECT_EQ(apply_delta("[" + first, first_to_second), std::nullopt);
}

TEST(Fossil, ASmallChangeToALargePayloadMakesASmallDelta) {
  std::string base;
  for (int i = 0; i < 500; ++i) base += R"({"id":)" + std::to_string(i * 7919) + R"(,"ok":true},)";
  const std::size_t half = base.size() / 2;
  EXPECT_LT(checked_delta(base, base).size(), 20U);
  EXPECT_LT(checked_delta(base, std::string{base}.replace(half, 3, "new")).size(), 60U);
  EXPECT_LT(checked_delta(base, std::string{base}.insert(half, "new")).size(), 60U);
  EXPECT_LT(checked_delta(base, std::string{base}.erase(half, 100)).size(), 60U);
  EXPECT_LT(checked_delta(base, base.substr(half) + base.substr(0, half)).size(), 60U);
}

TEST(Fossil, FindsItsPlaceAgainAmongRecordsThatLookAlike) {
  for (std::size_t shift = 0; shift < 16; ++shift) {
    std::string base(shift, ' ');
    for (int i = 1000; i < 1200; ++i)
      base += R"({"id":)" + std::to_string(i) + R"(,"state":"connected"},)";
    EXPECT_LT(checked_delta(base, std::string{base}.erase(1000, 45)).size(), 80U) << shift;
  }
}

TEST(Fossil, NeverCutsInsideACharacter) {
  // Each pair has its first bytes or its last in common, so a bytewise match runs into it.
  const std::pair<const char*, const char*> pairs[] = {{"é", "è"}, {"é", "ĩ"},   {"€", "₭"},
                                                       {"€", "Ⴌ"}, {"😀", "😁"}, {"😀", "🐀"}};
  for (const auto& [before, after] : pairs) {
    for (std::size_t shift = 0; shift < 16; ++shift) {
      const auto around = [&](const char* middle) { return first.substr(shift) + middle + second; };
      const std::string delta = checked_delta(around(before), around(after));
      EXPECT_TRUE(is_utf8(delta)) << delta;
      EXPECT_LT(delta.size(), 32U) << delta;
    }
  }
}

TEST(Fossil, RebuildsEditedTextFromADeltaThatIsTextToo) {
  for_each_seed(500, [](Dice& dice) {
    std::string base;
    std::string target;
    for (std::size_t pieces = dice.below(8); pieces > 0; --pieces) {
      const std::string common = dice.text(30);
      base += common + dice.text(2);
      target.insert(dice.one_in(4) ? 0 : target.size(), common + dice.text(2));
    }
    EXPECT_TRUE(is_utf8(checked_delta(base, target)));
    EXPECT_TRUE(is_utf8(checked_delta(dice.mutated(base), target)));
  });
}

TEST(Fossil, RebuildsEditedBytesAndHoldsUpToDamagedDeltas) {
  for_each_seed(500, [](Dice& dice) {
    const std::string base = dice.bytes(400);
    const std::string target = dice.mutated(base);
    const std::string delta = checked_delta(base, target);
    EXPECT_EQ(apply_delta(base, dice.mutated(delta)).value_or(target), target);
  });
}

// Every block of the base matches at every place in the target. An encoder that tried them all
// would need some 10^10 comparisons.
TEST(Fossil, CopesWithLongRepetitiveInput) {
  const std::string run(1 << 21, 'a');
  std::string broken_run = run;
  for (std::size_t i = 17; i < broken_run.size(); i += 18) broken_run[i] = 'b';
  EXPECT_LT(checked_delta(run, run + run).size(), 60U);
  EXPECT_LT(checked_delta(run, broken_run).size(), run.size());
  EXPECT_LT(checked_delta(broken_run, run).size(), run.size());
}

}  // namespace
}  // namespace gyre::proto::testing
