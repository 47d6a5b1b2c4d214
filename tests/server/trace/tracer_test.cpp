// What a trace keeps of a node's events, and what it does past its budget.

#include "server/trace/tracer.hpp"

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "server/trace/trace_buffer.hpp"
#include "server/trace/trace_json.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using Kind = TraceEvent::Kind;

struct Tracing : ::testing::Test {
  std::shared_ptr<TraceBuffer> start(TraceTarget target) {
    auto buffer = std::make_shared<TraceBuffer>(std::move(target), "n1", clock);
    tracer.add(buffer);
    return buffer;
  }

  void record_deliveries(std::size_t count, std::string_view data = {}) {
    for (std::size_t i = 0; i < count; ++i) {
      tracer.record({.kind = Kind::delivery, .user = "ann", .channel = "news", .data = data});
    }
  }

  ManualClock clock;
  Tracer tracer;
};

TEST_F(Tracing, IsOnOnlyWhileATraceRuns) {
  EXPECT_FALSE(tracer.is_on());
  const auto buffer = start({.user = "ann"});
  EXPECT_TRUE(tracer.is_on());
  EXPECT_TRUE(tracer.follows("ann", ""));
  EXPECT_FALSE(tracer.follows("", ""));
  EXPECT_FALSE(Tracer{}.follows("ann", ""));

  tracer.remove(*buffer);
  EXPECT_FALSE(tracer.is_on());
  record_deliveries(1);
  EXPECT_TRUE(buffer->take().events.empty());
}

TEST(TraceTarget, MatchesItsUserAndWhateverOverlapsItsChannel) {
  const TraceTarget channel{.channel = "doc:a"};
  EXPECT_TRUE(channel.matches({.kind = Kind::subscribe, .channel = "doc:a"}));
  EXPECT_TRUE(channel.matches({.kind = Kind::subscribe, .channel = "doc:*", .pattern = "doc:*"}));
  EXPECT_FALSE(channel.matches({.kind = Kind::subscribe, .channel = "doc:*"}));
  EXPECT_FALSE(channel.matches({.kind = Kind::subscribe, .channel = "doc:ab"}));
  EXPECT_FALSE(channel.matches({.kind = Kind::delivery, .channel = "doc:b", .pattern = "doc:*"}));
  EXPECT_FALSE(channel.matches({.kind = Kind::close}));

  const TraceTarget prefix{.channel = "doc:a*"};
  EXPECT_TRUE(prefix.matches({.kind = Kind::publish, .channel = "doc:ab"}));
  EXPECT_FALSE(prefix.matches({.kind = Kind::publish, .channel = "doc:b"}));
  EXPECT_FALSE(TraceTarget{.channel = "*"}.matches({.kind = Kind::close}));

  const TraceTarget both{"ann", "news"};
  EXPECT_TRUE(both.matches({.kind = Kind::close, .user = "ann"}));
  EXPECT_TRUE(both.matches({.kind = Kind::skip, .user = "ann", .channel = "news"}));
  EXPECT_TRUE(both.matches({.kind = Kind::publish, .user = "bob", .channel = "news"}));
  EXPECT_FALSE(both.matches({.kind = Kind::skip, .user = "bob", .channel = "news"}));
  EXPECT_FALSE(both.matches({.kind = Kind::skip, .user = "ann", .channel = "sport"}));
}

TEST(TraceTarget, AUserInAChannelGetsWhatConcernsAllItsSubscribers) {
  const TraceTarget both{"ann", "news"};
  EXPECT_TRUE(both.matches({.kind = Kind::skip, .channel = "news"}));
  EXPECT_FALSE(both.matches({.kind = Kind::skip, .channel = "sport"}));
  EXPECT_FALSE(both.matches({.kind = Kind::skip, .client = "anonymous", .channel = "news"}));
  EXPECT_TRUE(both.matches({.kind = Kind::discard, .user = "bob", .channel = "news"}));

  TraceEvent refusal{.kind = Kind::refusal, .user = "bob", .channel = "news", .method = "publish"};
  EXPECT_TRUE(both.matches(refusal));
  refusal.method = "subscribe";
  EXPECT_FALSE(both.matches(refusal));
}

TEST_F(Tracing, AFloodOfOneKindIsCountedAndHidesNoOther) {
  const auto buffer = start({.user = "ann"});
  record_deliveries(TraceBuffer::kMaxEvents + 7);
  tracer.record({.kind = Kind::close, .user = "ann"});

  const TraceBatch batch = buffer->take();
  ASSERT_EQ(batch.events.size(), TraceBuffer::kMaxEvents + 1);
  EXPECT_TRUE(batch.events.back().json.starts_with(R"({"kind":"close")"));
  ASSERT_EQ(batch.dropped.size(), 1);
  EXPECT_EQ(batch.dropped[0].kind, "delivery");
  EXPECT_EQ(batch.dropped[0].count, 7);
}

TEST_F(Tracing, TheBudgetIsRenewedByCollectingOnceAPeriodHasPassed) {
  const auto buffer = start({.user = "ann"});
  record_deliveries(TraceBuffer::kMaxEvents);
  clock.advance(TraceBuffer::kPeriod - 1ms);
  EXPECT_TRUE(buffer->take().dropped.empty());

  clock.advance(1min);
  record_deliveries(1);
  EXPECT_TRUE(buffer->take().events.empty());
  record_deliveries(1);
  EXPECT_EQ(buffer->take().events.size(), 1);
}

TEST_F(Tracing, LongLinesSpendTheBudgetSooner) {
  const auto buffer = start({.channel = "news"});
  record_deliveries(TraceBuffer::kMaxEvents, std::string(1 << 20, '\1'));
  const TraceBatch batch = buffer->take();
  const std::size_t line_bytes = batch.events.at(0).json.size();
  EXPECT_LT(line_bytes, 7 * kMaxTraceDataBytes);
  EXPECT_EQ(batch.events.size(), (TraceBuffer::kMaxBytes + line_bytes - 1) / line_bytes);
  EXPECT_EQ(batch.events.size() + batch.dropped.at(0).count, TraceBuffer::kMaxEvents);
}

TEST_F(Tracing, EveryEventOfSeveralThreadsIsKeptOrCounted) {
  const auto buffer = start({.user = "ann"});
  std::size_t total = 0;
  const auto collect = [&] {
    const TraceBatch batch = buffer->take();
    total += batch.events.size();
    for (const auto& dropped : batch.dropped) total += dropped.count;
  };
  {
    std::vector<std::jthread> threads(3);
    for (auto& thread : threads) thread = std::jthread{[this] { record_deliveries(1000); }};
    for (int i = 0; i < 100; ++i) {
      tracer.remove(*start({.channel = "news"}));
      collect();
    }
  }
  collect();
  EXPECT_EQ(total, 3000);
}

TEST(TraceLine, CutsBetweenCharactersAndGivesTheWholeSize) {
  const std::string start(kMaxTraceDataBytes - 1, 'a');
  EXPECT_EQ(trace_line({.kind = Kind::publish, .data = start + "é"}, 5, "n"),
            R"({"kind":"publish","time":5,"node":"n","size":257,"data":")" + start + "…\"}");
}

TEST(TraceLine, ReplacesATokenEvenWhereItIsCut) {
  const std::string token = "eyJhbGciOiJIUzI1NiJ9.e30." + std::string(kMaxTraceDataBytes, 'x');
  const std::string line =
      trace_line({.kind = Kind::refusal, .channel = token, .data = "eyJhIjoxfQ, " + token}, 5, "n");
  EXPECT_EQ(line, R"({"kind":"refusal","time":5,"node":"n","channel":"[token]","size":293,)"
                  R"("data":"eyJhIjoxfQ, [token]…"})");
}

TEST(TraceLine, ReplacesNothingShorterThanATokensHeader) {
  const auto shown = [](const std::string& data) {
    const std::string line = trace_line({.kind = Kind::publish, .data = data}, 5, "n");
    return line.substr(line.find(R"("data":)") + 7);
  };
  EXPECT_EQ(shown("surveyJob.42"), R"("surveyJob.42"})");
  EXPECT_EQ(shown("eyJhbGciOiJub25lIn.e30."), R"("eyJhbGciOiJub25lIn.e30."})");
  EXPECT_EQ(shown("eyJhbGciOiJub25lIn0.e30."), R"("[token]"})");
  EXPECT_EQ(shown("surveyJob.eyJhbGciOiJub25lIn0.e30."), R"("surveyJob.[token]"})");

  const std::string padding(kMaxTraceDataBytes - 21, ' ');
  EXPECT_EQ(shown(padding + "eyJhbGciOiJub25lIn0.e30."), '"' + padding + R"([token]…"})");
}

}  // namespace
}  // namespace gyre::testing
