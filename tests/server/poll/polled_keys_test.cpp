#include "server/poll/polled_keys.hpp"

#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace gyre {
namespace {

using Kind = PolledKeys::Effect::Kind;

class VersionedKeys : public testing::Test {
 protected:
  void track(std::uint64_t version, std::size_t loop = 0) {
    keys.apply(loop, {"a", true, version});
  }
  void untrack(std::size_t loop = 0) { keys.apply(loop, {"a", false}); }

  Questions ask_urgent() {
    Questions questions;
    while (keys.has_urgent()) keys.ask_next_urgent(questions);
    return questions;
  }
  Questions ask_cycle() {
    Questions questions;
    for (std::string cursor; keys.has_key_after(cursor);) keys.ask_next_in_cycle(cursor, questions);
    return questions;
  }
  Kind answer(const Questions& questions, std::uint64_t version) {
    const Kind kind = keys.accept_answer({.key = "a", .version = version}, &questions.at("a")).kind;
    keys.finish("a");
    return kind;
  }

  std::atomic<std::uint64_t> last_version = 0;
  PolledKeys keys{true, last_version};
};

TEST_F(VersionedKeys, ANewcomerDuringAPollThatMayLackTheDataGetsAnother) {
  track(0);
  EXPECT_EQ(answer(ask_urgent(), 7), Kind::changed);
  const Questions cycle = ask_cycle();
  EXPECT_EQ(cycle.at("a").sent_version, 7);

  track(6);
  EXPECT_TRUE(ask_urgent().empty());
  EXPECT_TRUE(ask_cycle().empty());
  EXPECT_EQ(answer(cycle, 7), Kind::none);
  const Questions again = ask_urgent();
  EXPECT_EQ(again.at("a").sent_version, 0);
  EXPECT_EQ(answer(again, 7), Kind::resent);
  EXPECT_EQ(ask_cycle().at("a").sent_version, 7);
}

TEST_F(VersionedKeys, AFailedPollLeavesTheDataToTheCycle) {
  track(0);
  answer(ask_urgent(), 7);
  track(0);
  ask_urgent();
  keys.finish("a");
  EXPECT_FALSE(keys.has_urgent());
  EXPECT_EQ(ask_cycle().at("a").sent_version, 0);
}

TEST_F(VersionedKeys, AKeyLastsWhileALoopTracksItOrAPollAsksForIt) {
  track(0, 0);
  track(0, 3);
  untrack(0);
  const Questions questions = ask_urgent();
  const auto loops = keys.accept_publish({.key = "a", .version = 1}).loops;
  EXPECT_EQ(std::vector(loops.begin(), loops.end()), std::vector<std::size_t>{3});
  untrack(3);
  EXPECT_FALSE(keys.is_tracked("a"));
  EXPECT_EQ(keys.size(), 1);
  keys.finish("a");
  EXPECT_EQ(keys.size(), 0);

  track(0);
  untrack();
  EXPECT_FALSE(keys.has_urgent());
}

TEST_F(VersionedKeys, ALostPublishOrANewcomerCancelsASkip) {
  track(1);
  keys.accept_publish({.key = "a", .version = 2});
  keys.cancel_skips();
  answer(ask_cycle(), 2);

  keys.accept_publish({.key = "a", .version = 3});
  track(0);
  answer(ask_cycle(), 3);

  keys.accept_publish({.key = "a", .version = 4});
  EXPECT_TRUE(ask_cycle().empty());
}

TEST_F(VersionedKeys, ANewEpochForgetsVersions) {
  track(0);
  answer(ask_urgent(), 7);
  keys.forget_versions();
  EXPECT_EQ(answer(ask_cycle(), 1), Kind::changed);
}

}  // namespace
}  // namespace gyre
