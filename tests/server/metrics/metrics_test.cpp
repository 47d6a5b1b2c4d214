#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "server/client/registry.hpp"
#include "server/hub/hub.hpp"
#include "server/metrics/instruments.hpp"
#include "server/node/engines.hpp"
#include "server/node/monitor.hpp"
#include "server/trace/tracer.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::metrics {
namespace {

using namespace std::chrono_literals;

enum class Side { left, right };

const Counter by_code{{"by_code", "Help.", {{"code", {"1"}, 3}}}};
const Counter by_text{{"by_text", "Help.", {{.name = "text", .extra_values = 1}, {"fixed", {""}}}}};
const Counter by_side{{"by_side", "Help.", {{"side", {"l", "r"}}}, Description::Zeros::shown}};
const Gauge level{{"level", "Help.", {{"side", {"l", "r"}}}}};
const Histogram sizes{{"sizes", "Help."}, Histogram::Kind::count, {1, 10}};
const Histogram times{{"times", "Help."}, Histogram::Kind::seconds_and_summary, {.001}};
const Histogram spans{{"spans", "Help."}, Histogram::Kind::seconds_and_summary, {.001}};

/// -1 if the series is absent.
double value_of(const std::string& series, const std::string& text = Family::render_all()) {
  const std::size_t start = text.find('\n' + series + ' ');
  return start == std::string::npos ? -1 : std::stod(text.substr(start + series.size() + 2, 30));
}

TEST(Metrics, ThreadsLoseNoCountAndAgreeOnLabelsWhileTheyAreRead) {
  constexpr int kThreads = 4;
  constexpr int kRounds = 2000;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int i = 0; i < kThreads; ++i) {
      threads.emplace_back([] {
        for (int round = 0; round < kRounds; ++round) {
          for (int code = 10; code > 0; --code) by_code.at(code).add();
        }
      });
    }
    for (int i = 0; i < 5; ++i) EXPECT_LE(value_of(R"(by_code{code="1"})"), kThreads * kRounds);
  }

  for (const int code : {1, 8, 9, 10}) EXPECT_EQ(by_code.value(code), kThreads * kRounds);
  EXPECT_EQ(value_of(R"(by_code{code="7"})"), -1);
  EXPECT_EQ(value_of(R"(by_code{code="other"})"), 6 * kThreads * kRounds);
  EXPECT_EQ(by_code.total(), 10 * kThreads * kRounds);
}

TEST(Metrics, LabelStaysTextAndOtherIsOneSeries) {
  by_text.at("other").add();
  by_text.at("a\"\n\\").add(5);
  by_text.at("b").add();

  EXPECT_EQ(value_of(R"(by_text{fixed="",text="a\"\n\\"})"), 5);
  EXPECT_EQ(value_of(R"(by_text{fixed="",text="other"})"), 2);
}

TEST(Metrics, SeriesAppearsWhenUsedOrAskedForAndThenStays) {
  EXPECT_EQ(value_of(R"(by_side{side="r"})"), 0);
  EXPECT_EQ(value_of(R"(by_side{side="other"})"), -1);

  level.at(Side::left).add(2);
  std::jthread{[] { level.at(Side::left).add(-2); }}.join();
  EXPECT_EQ(value_of(R"(level{side="l"})"), 0);
  EXPECT_EQ(value_of(R"(level{side="r"})"), -1);
  level.show(Side::right);
  EXPECT_EQ(value_of(R"(level{side="r"})"), 0);
}

TEST(Metrics, BucketHoldsItsBound) {
  for (const std::uint64_t size : {1, 2, 10, 11}) sizes.at().observe(size);

  EXPECT_EQ(value_of(R"(sizes_bucket{le="1"})"), 1);
  EXPECT_EQ(value_of(R"(sizes_bucket{le="10"})"), 3);
  EXPECT_EQ(value_of(R"(sizes_bucket{le="+Inf"})"), 4);
  EXPECT_EQ(value_of("sizes_sum"), 24);
}

TEST(Metrics, QuantilesAreWithinASixteenth) {
  for (int i = 1; i <= 10'000; ++i) times.at().observe(i * 1us);

  for (const std::string quantile : {"0.5", "0.99", "0.999"}) {
    const double exact = std::stod(quantile) / 100;
    EXPECT_NEAR(value_of("times{quantile=\"" + quantile + "\"}"), exact, exact / 16);
  }
  EXPECT_EQ(value_of(R"(times_histogram_bucket{le="0.001"})"), 1000);
}

TEST(Metrics, QuantilesForgetAfterTwoAgingsAndCountsNever) {
  const std::string tail = R"(spans{quantile="0.999"})";
  spans.at().observe(1h);  // Beyond the last of the fine buckets.
  Family::age_all();
  spans.at().observe(-1s);  // Another machine's clock may be ahead.
  spans.at().observe(6ms, 3);
  EXPECT_GT(value_of(tail), 100);

  Family::age_all();
  EXPECT_NEAR(value_of(tail), .002, .002 / 16);

  Family::age_all();
  EXPECT_TRUE(std::isnan(value_of(tail)));
  EXPECT_EQ(value_of("spans_count"), 5);
  EXPECT_DOUBLE_EQ(value_of("spans_sum"), 3600.006);
}

TEST(Metrics, FamilyCannotBeAddedOnceCountingHasBegun) {
  by_side.at(Side::left).add();
  EXPECT_THROW(Counter({"late", "Help."}), std::logic_error);
}

TEST(Monitor, AnswersWhileALoopIsStuckAndSaysWhich) {
  const config::Config config{.prometheus = {.enabled = true}};
  testing::ManualLoops loops{2};
  const Engines engines{config, loops.group, "node"};
  Tracer tracer;
  const Hub hub{config.client, loops.group, *engines.parts().broker, tracer, {}};
  const ClientRegistry clients{loops.group};
  const Monitor monitor{config, loops.group, engines, hub, clients};
  Router router;
  const Reloadable<ApiSettings> settings{loops.group, std::make_shared<const ApiSettings>()};
  monitor.add_route(router, settings);
  const auto scrape = [&] {
    const Loop::Scope scope{loops[0]};
    const HttpRequest request;
    Async<HttpResponse> response = router.find("/metrics")->respond(loops[0], request);
    while (response.running()) loops[0].turn();
    return response.await_resume().body;
  };

  loops.settle();
  loops.clock.advance(7100ms);
  loops[0].turn();
  const std::string stuck = scrape();
  EXPECT_EQ(value_of(R"(gyre_loop_overdue_seconds{loop="0"})", stuck), 0);
  EXPECT_EQ(value_of(R"(gyre_loop_overdue_seconds{loop="1"})", stuck), 7);

  loops.settle();
  const std::string freed = scrape();
  EXPECT_EQ(value_of(R"(gyre_loop_overdue_seconds{loop="1"})", freed), 0);
  EXPECT_EQ(value_of("gyre_loop_lag_seconds_sum", freed), 14);
}

}  // namespace
}  // namespace gyre::metrics
