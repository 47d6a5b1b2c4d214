#include "server/engine/redis/resp.hpp"

#include <gtest/gtest.h>

#include "tests/support/mentions.hpp"

namespace gyre::redis {
namespace {

TEST(RedisReply, ArrayAtTheBoundIsWaitedFor) {
  ReplyReader reader;
  reader.feed("*16777216\r\n");
  const auto reply = reader.next();
  ASSERT_TRUE(reply);
  EXPECT_FALSE(*reply);
}

TEST(RedisReply, LongerArrayIsRefusedAtAnyDepth) {
  for (const char* bytes : {"*16777217\r\n", "*2\r\n:1\r\n*2147483647\r\n"}) {
    ReplyReader reader;
    reader.feed(bytes);
    const auto reply = reader.next();
    ASSERT_FALSE(reply) << bytes;
    EXPECT_TRUE(testing::mentions(reply.error().message, "16,777,216 items"));
  }
}

}  // namespace
}  // namespace gyre::redis
