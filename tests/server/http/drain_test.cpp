// The pace at which a drain shuts clients down.

#include <memory>
#include <vector>

#include <gtest/gtest.h>

#include "server/http/connections.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;
using Millis = std::vector<std::int64_t>;

struct Draining : ::testing::Test {
  class Peer final : public Connection {
   public:
    Peer(Draining& test, Loop& loop, bool client)
        : Connection{test.connections, loop}, test_{test}, client_{client} {}

    void shut_down() override {
      test_.shutdown_times.push_back((home().now() - test_.start) / 1ms);
      hang_up();
    }
    bool is_client() const override { return client_; }

    void hang_up() {
      const Loop::Scope scope{home()};
      std::erase(test_.clients, this);
      destroy_later();
    }

   private:
    Draining& test_;
    bool client_;
  };

  void add(std::size_t loop, bool client = true) {
    const Loop::Scope scope{loops[loop]};
    auto owned = std::make_unique<Peer>(*this, loops[loop], client);
    if (client) clients.push_back(owned.get());
    connections.adopt(std::move(owned));
  }

  void drain(Duration period) {
    connections.drain(loops.group, period, [this] { ++completions; });
    loops.settle();
  }

  ManualLoops loops{4, Duration{0}};
  Connections connections{4};
  const TimePoint start = loops.clock.now();
  std::vector<Peer*> clients;  // Those still connected.
  Millis shutdown_times;
  int completions = 0;
};

TEST_F(Draining, ClientsOfAllLoopsGoOneByOneAndOtherConnectionsStay) {
  for (std::size_t i = 0; i < 8; ++i) {
    add(i % 4, false);
    add(i % 4);
  }
  drain(800ms);

  loops.pass(799ms);
  EXPECT_EQ(completions, 0);
  loops.pass(1h);
  EXPECT_EQ(shutdown_times, (Millis{100, 200, 300, 400, 500, 600, 700, 800}));
  EXPECT_EQ(completions, 1);
}

TEST_F(Draining, ManyClientsGoAtAnEvenRateEvenIfTimersAreCoarserThanTheSteps) {
  for (std::size_t i = 0; i < 4000; ++i) add(i % 4);
  drain(100ms);

  for (std::size_t tenth = 1; tenth <= 10; ++tenth) {
    loops.pass(10ms);
    EXPECT_EQ(shutdown_times.size(), 400 * tenth);
  }
  EXPECT_EQ(completions, 1);
}

TEST_F(Draining, ClientsThatLeaveByThemselvesShortenIt) {
  add(3);
  add(3, false);
  add(3);
  add(3);
  add(3);
  drain(400ms);

  clients.front()->hang_up();
  loops.pass(200ms);
  EXPECT_EQ(completions, 0);
  clients.front()->hang_up();
  loops.settle();

  EXPECT_EQ(shutdown_times, (Millis{100, 200}));
  EXPECT_EQ(completions, 1);
  EXPECT_FALSE(loops.has_timers());
}

TEST_F(Draining, HoweverShortItsPeriodItKeepsToItsSlice) {
  for (std::size_t i = 0; i < 100; ++i) add(0);
  connections.drain(loops.group, Duration{0}, [this] { ++completions; });

  loops[0].turn();
  EXPECT_LE(shutdown_times.size(), 2);
  loops.settle();
  EXPECT_EQ(shutdown_times.size(), 100);
  EXPECT_EQ(completions, 1);
}

TEST_F(Draining, WithNoClientItIsOverAtOnce) {
  add(0, false);
  drain(1h);

  EXPECT_EQ(completions, 1);
  EXPECT_EQ(shutdown_times, Millis{});
}

TEST_F(Draining, AClientThatConnectsDuringTheDrainIsShutDownAtOnce) {
  add(3);
  drain(1s);
  loops.pass(5ms);

  add(0);
  add(3);
  add(3, false);
  loops.pass(1s);

  EXPECT_EQ(shutdown_times, (Millis{5, 5, 1000}));
}

}  // namespace
}  // namespace gyre::testing
