// What a connection is told never overtakes the publications that wait in its channel's backlog.

#include <deque>

#include <gtest/gtest.h>

#include "tests/server/session/test_node.hpp"

namespace gyre::testing {
namespace {

// Twenty publications are on their way to a crowd, and have not reached its last member.
class MemberOfACrowd : public ::testing::Test {
 protected:
  explicit MemberOfACrowd(bool owes_pong = false) {
    while (crowd_.size() < 200) crowd_.emplace_back(node_).send(proto::SubscribeRequest{"a"});
    node_.settle();
    last().inbox.clear();
    if (owes_pong) {
      last().set_window(0);
      node_.loops.clock.advance(node_.config.client.ping_interval);
      node_.settle();
    }

    node_.loops.clock.advance_on_reading(kTimeSlice * 2 / 5);
    for (int i = 1; i <= 20; ++i) {
      node_.engine.publish_elsewhere("a", "1");
      node_.engine.deliver_event();
      publications_.append(i == 1 ? "" : " ").append("pub(a)@").append(std::to_string(i));
    }
    node_.loops[0].turn();
    EXPECT_TRUE(last().inbox.empty());
  }

  TestClient& last() { return crowd_.back(); }

  std::string heard() {
    node_.settle();
    return last().take_summary();
  }

  TestNode node_;
  std::deque<TestClient> crowd_;
  std::string publications_;
};

TEST_F(MemberOfACrowd, GetsThemBeforeTheReplyToItsUnsubscribe) {
  last().send(proto::UnsubscribeRequest{"a"});

  EXPECT_EQ(heard(), publications_ + " 3:ok");
}

TEST_F(MemberOfACrowd, GetsThemBeforeTheServerUnsubscribesIt) {
  const auto ordered = node_.clients.unsubscribe(node_.loops[0], {}, "a");

  EXPECT_EQ(heard(), publications_ + " unsubscribed(a)2000");
}

TEST_F(MemberOfACrowd, GetsThemBeforeTheServerDisconnectsIt) {
  const auto ordered = node_.clients.disconnect(node_.loops[0], {}, proto::disconnects::shutdown);

  EXPECT_EQ(heard(), publications_);
  EXPECT_EQ(last().close_code, proto::disconnects::shutdown.code);
}

TEST_F(MemberOfACrowd, GetsThemOnceBeforeTheServerReplacesItsSubscription) {
  const auto ordered = node_.clients.subscribe(node_.loops[0], {}, {.channel = "a"});

  EXPECT_EQ(heard(), publications_ + " push(a)");
}

TEST_F(MemberOfACrowd, IsNotSentThemAllAtOnceForBeingListed) {
  node_.loops.clock.advance_on_reading({});
  std::size_t listed = 0;
  const auto listing = node_.clients.visit(node_.loops[0], {}, [&](const Client& client) {
    client.writer().flush();
    if (last().inbox.empty()) ++listed;
  });

  EXPECT_EQ(heard(), publications_);
  EXPECT_EQ(listed, crowd_.size());
}

struct PingedMemberOfACrowd : MemberOfACrowd {
  PingedMemberOfACrowd() : MemberOfACrowd{true} {}
};

TEST_F(PingedMemberOfACrowd, IsNotSentThemAllAtOnceForItsPong) {
  last().set_window(TestClient::kWideOpen);
  last().deliver_input();
  node_.loops[0].turn();

  EXPECT_TRUE(last().inbox.empty());
  EXPECT_EQ(heard(), publications_);
}

}  // namespace
}  // namespace gyre::testing
