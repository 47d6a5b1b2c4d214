#include "server/engine/sliced_iteration.hpp"

#include <map>
#include <string>

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

TEST(SlicedIteration, TakesASliceATurnAndReachesTheEndBeforeItStartsAgain) {
  ManualLoops loops{1, Duration{0}};
  const Loop::Scope scope{loops[0]};
  std::map<std::string, int> map{{"a", 0}, {"b", 0}, {"c", 0}, {"d", 0}};
  std::string visited;
  SlicedIteration<int> walk{loops[0], map, [&](const std::string& name, int&) { visited += name; }};

  walk.start();
  EXPECT_EQ(visited, "a");
  map.erase("b");
  walk.start();
  loops[0].turn();
  EXPECT_EQ(visited, "ac");
  while (!loops[0].idle()) loops[0].turn();
  EXPECT_EQ(visited, "acdacd");
}

}  // namespace
}  // namespace gyre::testing
