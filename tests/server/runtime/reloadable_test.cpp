#include "server/runtime/reloadable.hpp"

#include <memory>

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

TEST(Reloadable, CurrentFollowsAThreadFromLoopToLoopAndGroupToGroup) {
  ManualLoops three{3};
  ManualLoops one{1};
  Reloadable<int> of_three{three.group, std::make_shared<const int>(1)};
  const Reloadable<int> of_one{one.group, std::make_shared<const int>(7)};
  const auto on = [](Loop& loop, const Reloadable<int>& value) {
    const Loop::Scope scope{loop};
    return value.current();
  };
  {
    const Loop::Scope scope{three[2]};
    of_three.replace(three[2], std::make_shared<const int>(2));
  }

  EXPECT_EQ(on(three[2], of_three), 2);
  EXPECT_EQ(on(three[1], of_three), 1);
  EXPECT_EQ(on(three[2], of_three), 2);
  EXPECT_EQ(on(one[0], of_one), 7);
}

}  // namespace
}  // namespace gyre::testing
