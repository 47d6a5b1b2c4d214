// When events are sent, on a clock that the test moves.

#include "server/events/reporter.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "server/events/webhook.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::events {
namespace {

using namespace std::chrono_literals;

class ReporterTiming : public ::testing::Test, public HttpClient {
 protected:
  struct Post {
    TimePoint time;
    std::string body;
  };

  ReporterTiming() {
    reporter.start();
    loops.pass(1s);
    posts.clear();
  }

  void send(Request request, Completion<Result> done) override {
    posts.push_back({loops.clock.now(), request.body});
    done(Response{.status = status, .headers = headers});
  }

  std::ptrdiff_t posts_with(std::string_view text) const {
    return std::ranges::count_if(
        posts, [text](const Post& post) { return post.body.find(text) != std::string::npos; });
  }

  int status = 200;
  Headers headers;
  std::vector<Post> posts;
  testing::ManualLoops loops;
  const config::Events config{.enabled = true, .secret = "whsec_a2V5"};
  Reporter reporter{config, loops[0], *this, nullptr, "node"};
};

TEST_F(ReporterTiming, ASteadyStreamIsBatchedAndNoEventWaitsOver200Ms) {
  constexpr int kUsers = 100;
  constexpr int kStepsIn200Ms = 20;
  for (int step = 0; step < kUsers + kStepsIn200Ms; ++step) {
    if (step >= kStepsIn200Ms) {
      const std::string user = "\"u" + std::to_string(step - kStepsIn200Ms) + '"';
      ASSERT_EQ(posts_with(user), 2) << "the connect and the user_online of " << user;
    }
    if (step < kUsers) reporter.on_connect({"u" + std::to_string(step), "client"});
    loops.pass(10ms);
  }
  EXPECT_LT(posts.size(), kUsers / 3);
}

TEST_F(ReporterTiming, AReturnAtTheLastMomentOfTheGracePeriodSendsNoEvent) {
  const ClientObserver::Who ann{"ann", "client"};
  reporter.on_connect(ann);
  // Each time at another moment between two reports.
  for (Duration offset = 0ms; offset < OccupancyReporter::kInterval; offset += 7ms) {
    loops.pass(1s + offset);
    reporter.on_disconnect(ann, {});
    loops.pass(config.grace);
    reporter.on_connect(ann);
  }
  loops.pass(1s);
  EXPECT_EQ(posts_with("user_offline"), 0);

  reporter.on_disconnect(ann, {});
  loops.pass(config.grace + 300ms);
  EXPECT_EQ(posts_with("user_offline"), 1);
}

TEST_F(ReporterTiming, ALongOutageIsRetriedEveryFewSeconds) {
  status = 503;
  reporter.on_connect({"", "anonymous"});
  loops.pass(1min);
  posts.clear();

  loops.pass(10min);

  ASSERT_GE(posts.size(), 10min / (WebhookSender::kMaxRetryDelay + 1ms));
  for (std::size_t i = 1; i < posts.size(); ++i) {
    EXPECT_GE(posts[i].time - posts[i - 1].time, Duration{WebhookSender::kMaxRetryDelay} / 2);
    EXPECT_EQ(posts[i].body, posts[0].body);
  }
}

TEST_F(ReporterTiming, RetryAfterHoldsBackEveryKindOfEvent) {
  status = 429;
  headers = {{"Retry-After", "30"}};
  reporter.on_connect({"", "anonymous"});
  loops.pass(1s);
  ASSERT_EQ(posts.size(), 1U);

  status = 200;
  reporter.on_connect({"ann", "client"});
  loops.pass(29s);
  EXPECT_EQ(posts.size(), 1U);
  loops.pass(1s);
  EXPECT_EQ(posts_with("anonymous"), 2);
  EXPECT_EQ(posts_with("user_online"), 1);
}

TEST_F(ReporterTiming, AStoppingNodeDoesNotWaitOutALongRetryAfter) {
  status = 503;
  headers = {{"Retry-After", "60"}};
  reporter.on_connect({"ann", "client"});
  loops.pass(1s);
  posts.clear();

  Async<> stopping;
  loops[0].post([&] { stopping = reporter.stop(loops.clock.now() + 30s); });
  loops.pass(2s);

  EXPECT_FALSE(stopping.running());
  EXPECT_EQ(posts_with(R"("connect")"), 1);
}

TEST(RetryAfter, IsSecondsOrADateAndIsBounded) {
  constexpr std::int64_t kNow = 1'798'761'600;  // Friday, 1 January 2027, at midnight.
  const auto wait_for = [](const char* value, const char* date = "") {
    return retry_after({.headers = {{"retry-after", value}, {"Date", date}}}, kNow);
  };

  EXPECT_EQ(wait_for("7"), 7s);
  EXPECT_EQ(wait_for("Fri, 01 Jan 2027 00:00:42 GMT"), 42s);
  EXPECT_EQ(wait_for("Friday, 01-Jan-27 00:00:42 GMT"), 42s);
  EXPECT_EQ(wait_for("Fri Jan  1 00:00:42 2027"), 42s);
  EXPECT_EQ(wait_for("Fri, 01 Jan 2027 09:00:42 GMT", "Fri, 01 Jan 2027 09:00:40 GMT"), 2s);
  for (const char* far : {"301", "99999999999999999999999", "Fri, 31 Dec 9999 00:00:00 GMT"}) {
    EXPECT_EQ(wait_for(far), kMaxRetryAfter) << far;
  }
  for (const char* none : {"", "0", "-5", "1.5", "soon", "Thu, 31 Dec 2026 23:59:59 GMT"}) {
    EXPECT_EQ(wait_for(none), 0s) << none;
  }
}

}  // namespace
}  // namespace gyre::events
