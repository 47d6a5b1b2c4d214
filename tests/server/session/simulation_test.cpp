// Clients subscribe, drop, stall and recover while the broker delays, drops, repeats, loses its
// feed and changes epochs. Each positioned subscriber must get every offset once and in order, or
// be told. Each plain one must be told of every outage, and of every jump in the offsets that it
// gets.
//
// GYRE_SIMULATION_RUNS=N runs N seeds, and GYRE_SIMULATION_SEED=S starts at S.

#include <array>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "proto/json_reader.hpp"
#include "server/client/recovery.hpp"
#include "server/hub/gap_notifier.hpp"
#include "tests/server/session/simulation_seeds.hpp"
#include "tests/server/session/test_node.hpp"
#include "tests/support/apply_delta.hpp"

namespace gyre::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kClients = 8;
constexpr int kSteps = 2500;
constexpr int kStepsBetweenAudits = 250;
const std::array<std::string, 7> kChannels{"plain",    "long:a",  "queued:a", "delta:a",
                                           "shared:a", "batch:a", "skip:a"};

bool asks_to_skip(const std::string& channel) { return channel.starts_with("skip:"); }

std::string payload_at(const std::string& channel, const proto::StreamPosition& position) {
  return R"({"text":"much the same every time, so that a delta is worth sending","in":")" +
         channel + R"(","n":)" + std::to_string(position.offset) + R"(,"epoch":")" +
         position.epoch + "\"}";
}

std::string epoch_in(const std::string& payload) {
  const std::size_t end = payload.rfind('"');
  const std::size_t start = payload.rfind('"', end - 1) + 1;
  return payload.substr(start, end - start);
}

// What the runs came across, to show that they reach what they are meant to.
struct Coverage {
  int publications = 0;
  int deltas = 0;
  int recovered = 0;
  int replayed = 0;  // Recoveries that did not fit in their result.
  int unrecovered = 0;
  int insufficient = 0;
  int new_epochs = 0;                   // Met by a recovering client.
  int plain_outages = 0;                // Told to a subscriber without a position.
  int plain_jumps = 0;                  // Jumps in offsets, told likewise.
  std::map<std::uint32_t, int> closes;  // By code.
};

// Does what an SDK does, and checks all that it is sent.
class SimulatedClient {
 public:
  SimulatedClient(TestNode& node, Coverage& coverage, Dialect dialect, bool positioned)
      : node_{node}, coverage_{coverage}, dialect_{dialect}, positioned_{positioned} {}

  TestClient* client() { return client_.get(); }
  bool positioned() const { return positioned_; }
  proto::StreamPosition position_in(const std::string& name) { return channels_[name].position; }

  void expect_notice_of_outage() {
    for (auto& [name, channel] : channels_) channel.had_outage = true;
  }

  void expect_no_notice_to_be_owed() const {
    for (const auto& [name, channel] : channels_) {
      if (positioned_ || channel.state != State::in || asks_to_skip(name)) continue;
      EXPECT_FALSE(channel.had_outage) << "not told of an outage in " << name;
      EXPECT_FALSE(channel.had_jump) << "not told of a jump in " << name;
    }
  }

  void connect(std::size_t loop) {
    if (!client_) client_ = std::make_unique<TestClient>(node_, loop, dialect_);
  }

  void hang_up() {
    client_.reset();
    calls_.clear();
    for (auto& [name, channel] : channels_) channel.state = State::out;
  }

  void subscribe(const std::string& name) {
    Channel& channel = channels_[name];
    if (!client_ || channel.state != State::out) return;
    channel.state = State::subscribing;
    if (!positioned_) channel.position = {};
    calls_[client_->send(proto::SubscribeRequest{.channel = name,
                                                 .recover = !channel.position.epoch.empty(),
                                                 .epoch = channel.position.epoch,
                                                 .offset = channel.position.offset,
                                                 .recoverable = positioned_,
                                                 .delta = "fossil"})] = name;
  }

  void unsubscribe(const std::string& name) {
    Channel& channel = channels_[name];
    if (!client_ || channel.state == State::out || channel.leaving) return;
    channel.leaving = true;
    calls_[client_->send(proto::UnsubscribeRequest{name})] = name;
  }

  void read() {
    if (!client_) return;
    for (const proto::Reply& reply : std::exchange(client_->inbox, {})) take(reply);
    if (!client_->close_code) return;
    ++coverage_.closes[*client_->close_code];
    EXPECT_NE(client_->close_code, 3501);
    hang_up();
  }

 private:
  enum class State { out, subscribing, in };

  struct Channel {
    State state = State::out;
    bool leaving = false;
    bool delta = false;
    bool had_outage = false;  // Since it subscribed.
    bool had_jump = false;
    proto::StreamPosition position;
    std::optional<std::string> base;  // Forgotten between subscriptions, as by a reloaded page.
  };

  void take(const proto::Reply& reply) {
    if (const auto* push = std::get_if<proto::Push>(&reply.body)) return take(*push);
    const std::string name = calls_.at(reply.id);
    if (const auto* result = std::get_if<proto::SubscribeResult>(&reply.body)) {
      return take(name, *result);
    }
    ASSERT_TRUE(std::holds_alternative<proto::UnsubscribeResult>(reply.body)) << name;
    Channel& channel = channels_[name];
    channel.leaving = false;
    // It may have been told to resubscribe meanwhile, and have done so.
    if (channel.state == State::in) channel.state = State::out;
  }

  void take(const std::string& name, const proto::SubscribeResult& result) {
    Channel& channel = channels_[name];
    ASSERT_EQ(channel.state, State::subscribing);
    ASSERT_EQ(result.positioned, positioned_);
    if (result.recovered) {
      ++coverage_.recovered;
      if (result.publications.size() == Recovery::kResultPublications) ++coverage_.replayed;
      EXPECT_EQ(result.offset, channel.position.offset);
      EXPECT_EQ(result.epoch, channel.position.epoch);
    } else if (result.was_recovering) {
      ++coverage_.unrecovered;
      if (result.epoch != channel.position.epoch) ++coverage_.new_epochs;
      EXPECT_TRUE(result.publications.empty());
    }
    channel.state = State::in;
    channel.had_outage = channel.had_jump = false;
    channel.delta = result.delta;
    channel.position = {result.offset, result.epoch};
    channel.base.reset();
    for (const SharedPublication& publication : result.publications) take(name, *publication);
  }

  void take(const proto::Push& push) {
    Channel& channel = channels_[push.channel];
    ASSERT_EQ(channel.state, State::in) << "a push outside its subscription to " << push.channel;
    if (const auto* publication = std::get_if<SharedPublication>(&push.body)) {
      take(push.channel, **publication);
    } else if (const auto* end = std::get_if<proto::Unsubscribe>(&push.body)) {
      EXPECT_EQ(*end, proto::unsubscribes::insufficient_state);
      EXPECT_TRUE(positioned_ || !asks_to_skip(push.channel));
      ++coverage_.insufficient;
      if (!positioned_) ++(channel.had_outage ? coverage_.plain_outages : coverage_.plain_jumps);
      channel.state = State::out;
    }
  }

  void take(const std::string& name, const proto::Publication& publication) {
    Channel& channel = channels_[name];
    std::optional<std::string> data = *publication.data;
    if (channel.delta && dialect_ == Dialect::json) data = proto::parse_json_string(*data);
    if (publication.delta) {
      ++coverage_.deltas;
      ASSERT_TRUE(channel.base && data) << "a delta without its base in " << name;
      data = proto::apply_delta(*channel.base, *data);
    }
    ASSERT_TRUE(data) << "in " << name;
    if (positioned_) {
      ASSERT_EQ(publication.offset, ++channel.position.offset) << "in " << name;
    } else {
      follow_without_position(channel, {publication.offset, epoch_in(*data)});
    }
    EXPECT_EQ(data, payload_at(name, channel.position));
    channel.base = data;
    ++coverage_.publications;
  }

  // It gets the broker's repeats too.
  static void follow_without_position(Channel& channel, const proto::StreamPosition& next) {
    const proto::StreamPosition last = std::exchange(channel.position, next);
    if (last.offset == 0) return;
    if (next.epoch == last.epoch) {
      EXPECT_GE(next.offset, last.offset);
    }
    channel.had_jump |= next.offset > (next.epoch == last.epoch ? last.offset + 1 : 1);
  }

  TestNode& node_;
  Coverage& coverage_;
  const Dialect dialect_;
  const bool positioned_;
  std::unique_ptr<TestClient> client_;
  std::map<std::string, Channel> channels_;
  std::map<std::uint32_t, std::string> calls_;
};

// With a slice of zero, anything may happen between any two steps of queued work.
Duration slice_for(unsigned seed) { return seed % 2 == 0 ? Duration{0} : kTimeSlice; }

class Simulation {
 public:
  Simulation(unsigned seed, bool lossy, Coverage& coverage)
      : random_{seed}, lossy_{lossy}, node_{make_config(), 1 + below(3), slice_for(seed)} {
    while (members_.size() < kClients) {
      members_.emplace_back(node_, coverage, below(2) == 0 ? Dialect::json : Dialect::protobuf,
                            members_.size() % 8 < 5);
    }
  }

  void run() {
    for (int step = 0; step < kSteps && !::testing::Test::HasFailure(); ++step) {
      below(3) == 0 ? act_as_client() : act_as_world();
      for (SimulatedClient& member : members_) member.read();
      if ((step + 1) % kStepsBetweenAudits == 0) expect_plain_ones_to_be_told();
    }
    if (!::testing::Test::HasFailure()) expect_all_to_catch_up();

    for (SimulatedClient& member : members_) member.hang_up();
    EXPECT_EQ(node_.leftovers(), "");
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  const std::string& some_channel() { return kChannels[below(kChannels.size())]; }

  config::Config make_config() {
    config::Config config = open_config();
    config.channel.without_namespace.force_recovery = false;
    config.channel.without_namespace.allow_recovery = true;
    config.client.concurrency = below(2) == 0 ? 0 : 4;
    if (lossy_) config.client.queue_max_size = 8000;
    config.client.write_delay = below(3) == 0 ? 2ms : 0ms;
    config.client.write_with_timer = below(2) == 0;

    const auto add = [&](const char* name) -> config::ChannelOptions& {
      auto& options = config.channel.namespaces.emplace_back(config.channel.without_namespace);
      options.name = name;
      options.join_leave = options.force_push_join_leave = below(2) == 0;
      return options;
    };
    auto& queued = add("queued");
    queued.medium_queue = true;
    if (lossy_) queued.medium_queue_max_size = 4000;
    auto& delta = add("delta");
    delta.allowed_delta_types = {"fossil"};
    delta.keep_latest_publication = below(2) == 0;
    if (auto& backlog = add("long"); below(2) == 0) backlog.allowed_delta_types = {"fossil"};
    add("shared").shared_position_sync = true;
    auto& batch = add("batch");
    batch.batch_max_size = 4;
    batch.batch_max_delay = 20ms;
    auto& skip = add("skip");
    skip.batch_max_delay = 20ms;
    skip.batch_flush_latest = true;
    if (below(2) == 0) skip.slow_consumer = config::SlowConsumer::latest;
    return config;
  }

  void act_as_client() {
    SimulatedClient& member = members_[below(kClients)];
    member.connect(below(node_.loops.group.size()));
    const std::size_t choice = below(100);
    if (choice < 55) return member.subscribe(some_channel());
    if (choice < 65) return member.unsubscribe(some_channel());
    if (choice < 68) return member.hang_up();
    member.client()->set_window(choice < 76 ? below(300) : TestClient::kWideOpen);
  }

  void act_as_world() {
    DistantEngine& engine = node_.engine;
    const std::size_t choice = below(100);
    const std::size_t burst = 1 + below(12);
    if (lossy_ && below(400) == 0) {
      engine.forget_streams();
    } else if (lossy_ && below(engine.feed_is_cut() ? 20 : 300) == 0) {
      engine.feed_is_cut() ? end_outage() : engine.set_feed_cut(true);
    } else if (choice < 12) {
      publish(some_channel(), burst);
    } else if (choice < 35) {
      for (std::size_t i = 0; i < burst; ++i) {
        engine.deliver_event(lossy_ && below(40) == 0 ? 0 : below(20) == 0 ? 2 : 1);
      }
    } else if (choice < 50) {
      engine.failing = lossy_ && below(100) == 0;
      for (std::size_t i = 0; i < burst; ++i) engine.run_call();
      engine.failing = false;
    } else if (choice < 62) {
      for (std::size_t i = 0; i < burst; ++i) engine.run_answer();
    } else if (choice < 95) {
      node_.loops[below(node_.loops.group.size())].turn();
    } else {
      // Long enough, in a lossy run, for position checks and timeouts.
      node_.loops.clock.advance(1ms * below(lossy_ && below(10) == 0 ? 30'000 : 30));
    }
  }

  // One channel gets more than a result holds. In a lossy run its history is trimmed under replays.
  void publish(const std::string& channel, std::size_t count) {
    const bool is_long = channel.starts_with("long:");
    if (is_long && below(8) == 0) count += Recovery::kResultPublications;
    const std::size_t history_size = !is_long ? 50 : lossy_ ? 500 : 10'000;
    for (std::size_t i = 0; i < count; ++i) {
      proto::StreamPosition next = node_.engine.top_of(channel);
      ++next.offset;
      node_.engine.publish_elsewhere(channel, payload_at(channel, next), history_size);
      // So many events must not hold up those of the other channels for the rest of the run.
      if (count > Recovery::kResultPublications) node_.engine.deliver_event(1);
    }
  }

  void end_outage() {
    node_.engine.set_feed_cut(false);
    for (SimulatedClient& member : members_) member.expect_notice_of_outage();
  }

  void expect_plain_ones_to_be_told() {
    if (node_.engine.feed_is_cut()) end_outage();
    for (SimulatedClient& member : members_) {
      if (member.client() != nullptr) member.client()->set_window(TestClient::kWideOpen);
    }
    node_.pass(lossy_ ? GapNotifier::kMaxDelay : 100ms);
    for (SimulatedClient& member : members_) {
      member.read();
      member.expect_no_notice_to_be_owed();
    }
  }

  // Even the loss of a channel's last publication must come to light.
  void expect_all_to_catch_up() {
    for (int round = 0; round < 8; ++round) {
      for (SimulatedClient& member : members_) {
        member.read();
        member.connect(0);
        member.client()->set_window(TestClient::kWideOpen);
        for (const std::string& channel : kChannels) member.subscribe(channel);
      }
      node_.pass(lossy_ ? 30s : 1s);
    }
    for (SimulatedClient& member : members_) {
      member.read();
      if (!member.positioned()) continue;
      for (const std::string& channel : kChannels) {
        EXPECT_EQ(member.position_in(channel), node_.engine.top_of(channel)) << "in " << channel;
      }
    }
  }

  std::mt19937 random_;
  const bool lossy_;
  TestNode node_;
  std::deque<SimulatedClient> members_;
};

Coverage run_seeds(bool lossy) {
  Coverage coverage;
  for_each_seed(12, [&](unsigned seed) { Simulation{seed, lossy, coverage}.run(); });
  return coverage;
}

TEST(Simulation, WithALossyBrokerEveryGapIsTold) {
  Coverage coverage = run_seeds(true);

  if (are_seeds_chosen()) return;  // One seed need not reach them all.
  for (const int count :
       {coverage.publications, coverage.deltas, coverage.recovered, coverage.replayed,
        coverage.unrecovered, coverage.insufficient, coverage.new_epochs, coverage.plain_outages,
        coverage.plain_jumps, coverage.closes[proto::disconnects::slow.code]}) {
    EXPECT_GT(count, 0);
  }
}

TEST(Simulation, WithABrokerThatOnlyDelaysAndRepeatsThereIsNoGapToTell) {
  const Coverage coverage = run_seeds(false);

  EXPECT_GT(coverage.publications, 0);
  EXPECT_EQ(coverage.insufficient, 0);
  // A close tells of a gap too. Here only a client that stalls for the write timeout has earned
  // one.
  for (const auto& [code, count] : coverage.closes) {
    EXPECT_EQ(code, proto::disconnects::write_error.code) << count << " times";
  }
}

}  // namespace
}  // namespace gyre::testing
