#include "server/client/state_page_cache.hpp"

#include <memory>
#include <string>

#include <gtest/gtest.h>

#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using proto::Format;

class StatePageCacheTest : public ::testing::Test {
 protected:
  static SharedPublication entry(const std::string& key, const std::string& data) {
    return std::make_shared<const proto::Publication>(proto::Publication{.data = data, .key = key});
  }

  Packet reply(Format format, std::uint32_t id, const proto::SubscribeResult& page) {
    const Loop::Scope scope{loops[0]};
    return cache.reply(format, id, page);
  }

  void expect_plain_encoding(const Publications& entries, std::uint32_t id) {
    const proto::SubscribeResult page{
        .epoch = "e", .offset = id, .type = 1, .phase = 2, .cursor = "c", .state = entries};
    for (const Format format : {Format::json, Format::protobuf}) {
      std::string expected;
      ASSERT_TRUE(proto::encode(format, proto::Reply{id, page}, expected));
      const Packet packet = reply(format, id, page);
      EXPECT_EQ(std::string{packet.prefix()}.append(packet.bytes()), expected);
    }
  }

  ManualLoops loops;
  StatePageCache cache{loops[0]};
};

TEST_F(StatePageCacheTest, EveryReplyIsWhatEncodingItAloneGives) {
  const SharedPublication first = entry("a", "1");
  const SharedPublication large = entry("b", '"' + std::string(Packet::kMaxMergedBytes, 'x') + '"');
  for (const Publications& entries :
       {Publications{first}, Publications{first, large}, Publications{first, entry("b", "2")}}) {
    for (const std::uint32_t id : {1U, 300U}) expect_plain_encoding(entries, id);
  }
}

TEST_F(StatePageCacheTest, JsonRefusesAPayloadThatProtobufCarries) {
  const proto::SubscribeResult page{.type = 1, .state = {entry("a", "\xFF")}};
  EXPECT_TRUE(reply(Format::protobuf, 1, page));
  EXPECT_FALSE(reply(Format::json, 1, page));
}

TEST_F(StatePageCacheTest, EntriesAreKeptOnlyWithinItsBounds) {
  const SharedPublication large = entry("a", std::string(StatePageCache::kMaxBytes, 'x'));
  const SharedPublication small = entry("b", "1");
  reply(Format::protobuf, 1, {.type = 1, .state = {large}});
  EXPECT_EQ(large.use_count(), 2);
  reply(Format::protobuf, 2, {.type = 1, .state = {small}});
  EXPECT_EQ(large.use_count(), 1);
  EXPECT_EQ(small.use_count(), 2);

  loops.pass(StatePageCache::kMaxAge);
  EXPECT_EQ(small.use_count(), 1);
}

}  // namespace
}  // namespace gyre::testing
