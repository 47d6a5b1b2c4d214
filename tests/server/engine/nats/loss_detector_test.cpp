#include "server/engine/nats/loss_detector.hpp"

#include <gtest/gtest.h>

namespace gyre::nats {
namespace {

using namespace std::chrono_literals;

class NatsLossDetector : public ::testing::Test {
 protected:
  NatsLossDetector() { loss_detector_.on_connected("server", now_); }

  bool shows_loss(std::string_view beacon, Duration after = 1s) {
    return loss_detector_.find_loss(beacon, now_ += after).has_value();
  }

  void confirm_beacons(int count) {
    while (count-- > 0) loss_detector_.on_beacon_confirmed(loss_detector_.next_number(), now_);
  }

  TimePoint now_;
  LossDetector loss_detector_{"me"};
};

TEST_F(NatsLossDetector, AMissingNumberIsOneLossForAllNodesBehindTheRoute) {
  for (const char* beacon :
       {"7 1000 a", "1 0 b", "8 1000 a", "8 2000 a", "2 1000 b", "9 1000 me", "x", "12", "12 a"}) {
    EXPECT_FALSE(shows_loss(beacon)) << beacon;
  }
  EXPECT_TRUE(shows_loss("10 1000 a"));
  EXPECT_FALSE(shows_loss("4 1000 b"));
  EXPECT_TRUE(shows_loss("6 1000 b"));
}

TEST_F(NatsLossDetector, ANodeThatStartedUnheardIsALoss) {
  EXPECT_FALSE(shows_loss("1 0 a", 1min));
  EXPECT_TRUE(shows_loss("5 1000 b"));
}

TEST_F(NatsLossDetector, WhatTheNodesOwnOutageCostIsNotReportedAgain) {
  EXPECT_FALSE(shows_loss("1 0 a"));
  loss_detector_.on_connected("server", now_ += 1min);
  EXPECT_FALSE(shows_loss("60 1000 a"));
}

TEST_F(NatsLossDetector, ALossThatGoesOnAfterAGapWasAnnouncedIsReported) {
  EXPECT_FALSE(shows_loss("1 0 a"));
  loss_detector_.on_connected("server", now_ += 1min);
  EXPECT_TRUE(shows_loss("62 1000 a", 2s));
}

TEST_F(NatsLossDetector, ANodeThatHasSentNothingSinceThisOneStartedIsNoLoss) {
  EXPECT_FALSE(shows_loss("500 61000 a", 1min));
}

TEST_F(NatsLossDetector, ANumberIsLeftOutIfALostServerHadJustConfirmedAPublication) {
  loss_detector_.on_publication_confirmed(now_);
  loss_detector_.on_connected("server", now_);
  loss_detector_.on_moved("second");
  loss_detector_.on_connected("second", now_);
  EXPECT_EQ(loss_detector_.next_number(), 1);

  loss_detector_.on_connected("third", now_);
  EXPECT_EQ(loss_detector_.encode_next(now_ + 3s), "2 3000 me");

  confirm_beacons(2);
  loss_detector_.on_connected("fourth", now_);
  EXPECT_EQ(loss_detector_.next_number(), 4);
}

}  // namespace
}  // namespace gyre::nats
