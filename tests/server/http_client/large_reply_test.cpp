#include "server/http_client/large_reply.hpp"

#include <optional>
#include <utility>

#include <gtest/gtest.h>

#include "server/http_client/client.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::testing {
namespace {

TEST(LargeReply, PastTheLimitOnlyTheOldestGrowsAndOnlyOnceNoResponseIsHeld) {
  std::optional<LargeReply> first{std::in_place};
  LargeReply second;
  const LargeReply third;
  EXPECT_TRUE(third.may_grow());

  second.set_size(memory_shares::kLargeBacklog.bytes());
  EXPECT_TRUE(first->may_grow());
  EXPECT_FALSE(second.may_grow());
  first.reset();
  EXPECT_TRUE(second.may_grow());
  EXPECT_FALSE(third.may_grow());

  const HeldBytes<HttpClient::Response> finished{1};
  EXPECT_FALSE(second.may_grow());
}

}  // namespace
}  // namespace gyre::testing
