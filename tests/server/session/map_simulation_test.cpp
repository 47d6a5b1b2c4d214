// Clients load maps in small pages, write, drop, stall and come back, while keys are written,
// removed, expired and cleared behind an engine that delays, drops, repeats and loses its feed.
// With a stream, a client's copy must at all times be the map as it was at the client's position.
// Once all is quiet, each copy must equal the map, or its client must have been told to load again.
//
// GYRE_SIMULATION_RUNS=N runs N seeds, and GYRE_SIMULATION_SEED=S starts at S.

#include <array>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "proto/json_reader.hpp"
#include "server/hub/gap_notifier.hpp"
#include "tests/server/session/simulation_seeds.hpp"
#include "tests/server/session/test_node.hpp"
#include "tests/support/apply_delta.hpp"

namespace gyre::testing::map_simulation {
namespace {

using namespace std::chrono_literals;
using Request = proto::SubscribeRequest;
using Values = std::map<std::string, std::string>;

const std::array<std::string, 4> kMaps{"ephemeral:a", "latest:a", "recoverable:a", "persistent:a"};

bool has_stream(const std::string& map) { return map == kMaps[2] || map == kMaps[3]; }

// A value names the team that its tags have.
bool is_red(const std::string& value) { return value.find(R"("team":"red")") != std::string::npos; }

Values only_red(Values values) {
  std::erase_if(values, [](const auto& entry) { return !is_red(entry.second); });
  return values;
}

/// Every change that the store has made, whether or not it was delivered.
class ChangeLog {
 public:
  void record(const ChannelEvent& event) {
    if (!event.epoch.empty()) changes_[event.epoch].push_back(event.publication);
  }

  const proto::Publication& change_at(const proto::StreamPosition& position) {
    return *changes_[position.epoch].at(position.offset - 1);
  }

  Values values_at(const proto::StreamPosition& position) {
    Values values;
    for (std::uint64_t offset = 1; offset <= position.offset; ++offset) {
      const proto::Publication& change = change_at({offset, position.epoch});
      values[change.key] = *change.data;
      if (change.removed) values.erase(change.key);
    }
    return values;
  }

 private:
  std::map<std::string, std::vector<SharedPublication>> changes_;  // By epoch.
};

// What the runs came across, to show that they reach what they are meant to.
struct Coverage {
  int state_pages = 0;
  int stream_pages = 0;
  int held_changes = 0;  // In the live result of a map without a stream.
  int compacted = 0;     // Results with only the newest change of each key, despite a stream.
  int recovered = 0;
  int removals = 0;
  int left_filter = 0;  // Writes that reached a filtered client as removals.
  int deltas = 0;
  int expired = 0;
  int compared_keys = 0;
  int told_in_load = 0;                 // Error 112.
  int told_when_live = 0;               // Unsubscribe 2500.
  std::map<std::uint32_t, int> closes;  // By code.
};

struct Habits {
  Dialect dialect;
  std::int32_t page_size;
  bool filters;
  bool wants_deltas;
};

// Does what the SDK does, a request at a time, and checks all that it is sent.
class MapClient {
 public:
  MapClient(TestNode& node, ChangeLog& log, Coverage& coverage, Habits habits)
      : node_{node}, log_{log}, coverage_{coverage}, habits_{habits} {}

  TestClient* client() { return client_.get(); }
  bool is_live_in(const std::string& name) { return maps_[name].state == State::live; }

  void connect(std::size_t loop) {
    if (!client_) client_ = std::make_unique<TestClient>(node_, loop, habits_.dialect);
  }

  void hang_up() {
    client_.reset();
    calls_.clear();
    for (auto& [name, map] : maps_) {
      map.state = State::out;
      map.leaving = false;
    }
  }

  /// Begins a load, or asks for its next page.
  void advance(const std::string& name) {
    Mirror& map = maps_[name];
    if (!client_ || map.leaving) return;
    if (map.state == State::out) {
      const bool recovers = !map.position.epoch.empty();
      map.loading = recovers ? map.values : Values{};
      map.next = {.channel = name,
                  .recover = recovers,
                  .epoch = map.position.epoch,
                  .offset = map.position.offset,
                  .delta = habits_.wants_deltas ? "fossil" : "",
                  .type = 1,
                  .phase = recovers ? Request::phase_stream : Request::phase_state,
                  .limit = habits_.page_size};
      if (habits_.filters) map.next.tf = {.key = "team", .cmp = "eq", .val = "red"};
    } else if (map.state != State::between_pages) {
      return;
    }
    map.state = State::awaiting_page;
    calls_[client_->send(map.next)] = name;
  }

  void unsubscribe(const std::string& name) {
    Mirror& map = maps_[name];
    if (!client_ || map.state == State::out || std::exchange(map.leaving, true)) return;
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

  void expect_copy(const std::string& name, const Values& values) {
    EXPECT_EQ(maps_[name].values, habits_.filters ? only_red(values) : values) << "in " << name;
    coverage_.compared_keys += static_cast<int>(maps_[name].values.size());
  }

 private:
  enum class State { out, awaiting_page, between_pages, live };

  struct Mirror {
    State state = State::out;
    bool leaving = false;
    Values values;
    proto::StreamPosition position;  // Of `values`. Empty if the next load begins with the state.
    Values loading;                  // Replaces `values` when the load goes live.
    Request next;
  };

  bool has_deltas(const std::string& name) const {
    return habits_.wants_deltas && !habits_.filters && has_stream(name);
  }

  void take(const proto::Reply& reply) {
    if (const auto* push = std::get_if<proto::Push>(&reply.body)) return take(*push);
    const auto call = calls_.extract(reply.id);
    if (!call) {
      // It answers a write, or is a page's error that has waited behind such an answer.
      ASSERT_FALSE(std::holds_alternative<proto::SubscribeResult>(reply.body))
          << "an unsubscribe overtook a page";
      return;
    }
    const std::string& name = call.mapped();
    Mirror& map = maps_[name];
    if (std::holds_alternative<proto::UnsubscribeResult>(reply.body)) {
      std::erase_if(calls_, [&](const auto& other) { return other.second == name; });
      map.leaving = false;
      map.state = State::out;
      return;
    }
    ASSERT_EQ(map.state, State::awaiting_page) << name;
    if (const auto* result = std::get_if<proto::SubscribeResult>(&reply.body)) {
      return take(name, *result);
    }
    map.state = State::out;
    const std::uint32_t code = std::get<proto::Error>(reply.body).code;
    if (code == proto::errors::internal_server_error.code) return;
    ASSERT_EQ(code, proto::errors::unrecoverable_position.code) << name;
    ++coverage_.told_in_load;
    map.position = {};
  }

  void take(const std::string& name, const proto::SubscribeResult& result) {
    Mirror& map = maps_[name];
    Request& next = map.next;
    ASSERT_TRUE(next.epoch.empty() || result.epoch == next.epoch) << "a new epoch in " << name;
    for (const SharedPublication& entry : result.state) apply(name, *entry, map.loading);
    for (const SharedPublication& change : result.publications) apply(name, *change, map.loading);
    if (next.phase == Request::phase_stream && !habits_.filters &&
        result.publications.size() < result.offset - next.offset) {
      EXPECT_FALSE(next.recover) << "a recovery skipped changes in " << name;
      ++coverage_.compacted;
    }
    if (result.phase != Request::phase_live) {
      ++(result.phase == Request::phase_state ? coverage_.state_pages : coverage_.stream_pages);
      map.state = State::between_pages;
      next.phase = result.cursor.empty() ? Request::phase_stream : Request::phase_state;
      next.cursor = result.cursor;
      next.epoch = result.epoch;
      next.offset = result.offset;
      return;
    }

    EXPECT_EQ(result.delta, has_deltas(name));
    EXPECT_EQ(result.recovered, next.recover);
    ASSERT_EQ(result.recoverable, has_stream(name));
    coverage_.recovered += result.recovered ? 1 : 0;
    map.state = State::live;
    map.values = std::exchange(map.loading, {});
    if (has_stream(name)) {
      map.position = {result.offset, result.epoch};
      expect_copy(name, log_.values_at(map.position));
    } else {
      coverage_.held_changes += static_cast<int>(result.publications.size());
    }
  }

  void take(const proto::Push& push) {
    const std::string& name = push.channel;
    Mirror& map = maps_[name];
    ASSERT_EQ(map.state, State::live) << "a push outside its subscription to " << name;
    if (const auto* end = std::get_if<proto::Unsubscribe>(&push.body)) {
      EXPECT_EQ(*end, proto::unsubscribes::insufficient_state);
      ++coverage_.told_when_live;
      map.state = State::out;
    }
    const auto* change = std::get_if<SharedPublication>(&push.body);
    if (change == nullptr) return;
    const std::optional<std::string> data = apply(name, **change, map.values);
    if (!has_stream(name)) return;

    const std::uint64_t offset = (*change)->offset;
    ASSERT_GT(offset, map.position.offset) << "in " << name;
    while (++map.position.offset < offset) {
      ASSERT_TRUE(habits_.filters && !is_red(*log_.change_at(map.position).data))
          << "offset " << map.position.offset << " is missing in " << name;
    }
    const proto::Publication& made = log_.change_at(map.position);
    EXPECT_EQ((*change)->key, made.key) << "in " << name;
    if (habits_.filters && !made.removed && !is_red(*made.data)) {
      ++coverage_.left_filter;
      EXPECT_EQ(data, std::nullopt) << "in " << name;
    } else {
      EXPECT_EQ(data.value_or(""), *made.data) << "in " << name;
    }
  }

  // Returns the key's new value.
  std::optional<std::string> apply(const std::string& name, const proto::Publication& change,
                                   Values& values) {
    const bool may_pass = change.removed ? !change.key.starts_with("blue") : is_red(*change.data);
    EXPECT_TRUE(!habits_.filters || may_pass) << change.key << " passed the filter";
    if (change.removed) {
      ++coverage_.removals;
      values.erase(change.key);
      return std::nullopt;
    }
    std::optional<std::string> data = *change.data;
    if (has_deltas(name) && habits_.dialect == Dialect::json)
      data = proto::parse_json_string(*data);
    if (data && change.delta) {
      ++coverage_.deltas;
      data = proto::apply_delta(values[change.key], *data);
    }
    EXPECT_TRUE(data) << "the value of " << change.key << " cannot be decoded in " << name;
    return values[change.key] = data.value_or("");
  }

  TestNode& node_;
  ChangeLog& log_;
  Coverage& coverage_;
  const Habits habits_;
  std::unique_ptr<TestClient> client_;
  std::map<std::string, Mirror> maps_;
  std::map<std::uint32_t, std::string> calls_;
};

class World {
 public:
  // With a slice of zero, anything may happen between any two steps of queued work.
  World(unsigned seed, bool lossy, Coverage& coverage)
      : random_{seed},
        lossy_{lossy},
        coverage_{coverage},
        node_{make_config(), 1 + below(3), seed % 2 == 0 ? Duration{0} : kTimeSlice} {
    node_.engine.observe = [this](const ChannelEvent& event) { log_.record(event); };
    for (int i = 0; i < 6; ++i) {
      members_.emplace_back(node_, log_, coverage,
                            Habits{.dialect = below(2) == 0 ? Dialect::json : Dialect::protobuf,
                                   .page_size = static_cast<std::int32_t>(2 + below(8)),
                                   .filters = i % 3 == 0,
                                   .wants_deltas = i % 2 == 0 || i == 1});
    }
  }

  void run() {
    constexpr int kSteps = 3000;
    constexpr int kStepsBetweenAudits = 500;
    for (int step = 1; step <= kSteps && !::testing::Test::HasFailure(); ++step) {
      below(5) < 2 ? act_as_client() : act_as_world();
      for (MapClient& member : members_) member.read();
      if (step % kStepsBetweenAudits == 0) expect_copies_without_a_stream_to_be_equal();
    }
    if (!::testing::Test::HasFailure()) expect_all_to_catch_up();

    for (MapClient& member : members_) member.hang_up();
    EXPECT_EQ(node_.leftovers(), "");
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  const std::string& some_map() { return kMaps[below(kMaps.size())]; }

  config::Config make_config() {
    config::Config config = open_config();
    config.client.concurrency = below(2) == 0 ? 0 : 4;
    if (lossy_) config.client.queue_max_size = 6000;
    config.client.write_delay = below(3) == 0 ? 2ms : 0ms;

    using enum config::MapMode;
    for (const auto& [name, mode] : {std::pair{"ephemeral", ephemeral},
                                     {"latest", ephemeral},
                                     {"recoverable", recoverable},
                                     {"persistent", persistent}}) {
      config::ChannelOptions& options = config.channel.namespaces.emplace_back();
      options.name = name;
      options.subscription_type = config::SubscriptionType::map;
      options.allow_tags_filter = options.delta_publish = true;
      options.allowed_delta_types = {"fossil"};
      options.join_leave = options.force_push_join_leave = below(2) == 0;
      if (options.name == "latest") options.slow_consumer = config::SlowConsumer::latest;

      config::MapOptions& map = options.map;
      map.mode = mode;
      map.min_page_size = 1;
      map.remove_client_on_unsubscribe = below(2) == 0;
      if (mode != persistent) map.key_ttl = 1500ms;
      if (!lossy_) map.subscribe_catch_up_timeout = -1s;
      if (mode == ephemeral) continue;
      const int short_stream = mode == persistent ? 8 : 40;
      map.stream_size = lossy_ ? short_stream : 10'000;
      map.stream_ttl = lossy_ ? 20s : 24h;
    }
    return config;
  }

  std::string next_value(const std::string& team) {
    return R"({"text":"much the same every time, so that a delta is worth sending","team":")" +
           team + R"(","n":)" + std::to_string(++values_made_) + '}';
  }

  void act_as_client() {
    MapClient& member = members_[below(members_.size())];
    member.connect(below(node_.loops.group.size()));
    const std::size_t choice = below(100);
    if (choice < 70) {
      for (const std::string& map : kMaps) {
        if (below(3) != 0) member.advance(map);
      }
    } else if (choice < 76) {
      member.unsubscribe(some_map());
    } else if (choice < 78) {
      member.hang_up();
    } else if (choice < 82) {
      member.client()->send(proto::PublishRequest{.channel = some_map(),
                                                  .data = next_value(""),
                                                  .type = proto::PublishRequest::type_map,
                                                  .key = "client" + std::to_string(below(3)),
                                                  .removed = below(3) == 0});
    } else {
      member.client()->set_window(choice < 86 ? below(300) : TestClient::kWideOpen);
    }
  }

  void act_as_world() {
    DistantEngine& engine = node_.engine;
    const std::size_t choice = below(100);
    const std::size_t burst = 1 + below(12);
    if (lossy_ && below(150) == 0) {
      // Without offsets, nobody could notice a loss that the engine does not report.
      const std::string& map = some_map();
      engine.clear_elsewhere(map, !has_stream(map) || below(2) == 0);
    } else if (lossy_ && below(engine.feed_is_cut() ? 20 : 400) == 0) {
      engine.set_feed_cut(!engine.feed_is_cut());
    } else if (choice < 10) {
      write(some_map(), burst);
    } else if (choice < 30) {
      for (std::size_t i = 0; i < burst; ++i) {
        const bool drops = lossy_ && engine.next_event_has_offset() && below(40) == 0;
        engine.deliver_event(drops ? 0 : below(20) == 0 ? 2 : 1);
      }
    } else if (choice < 45) {
      engine.failing = lossy_ && below(60) == 0;
      for (std::size_t i = 0; i < burst; ++i) engine.run_call();
      engine.failing = false;
    } else if (choice < 60) {
      for (std::size_t i = 0; i < burst; ++i) engine.run_answer();
    } else if (choice < 95) {
      for (std::size_t i = 0; i < burst; i += 3)
        node_.loops[below(node_.loops.group.size())].turn();
    } else {
      // Long enough, in a lossy run, for position checks and timeouts.
      node_.loops.clock.advance(1ms * below(lossy_ && below(30) == 0 ? 30'000 : 100));
      const std::size_t keys = values_of(kMaps[0]).size();
      while (engine.map_store().expire()) continue;
      coverage_.expired += static_cast<int>(keys - values_of(kMaps[0]).size());
    }
  }

  MapRules rules_of(const std::string& map) const {
    using std::chrono::ceil;
    using std::chrono::milliseconds;
    const config::MapOptions& options = node_.latest.settings->rules.find(map)->map;
    return {.key_ttl = ceil<milliseconds>(options.key_ttl),
            .stream_size = static_cast<std::size_t>(options.effective_stream_size()),
            .stream_ttl = ceil<milliseconds>(options.effective_stream_ttl()),
            .meta_ttl = ceil<milliseconds>(options.effective_meta_ttl())};
  }

  // As another node would: it takes effect at once.
  void write(const std::string& map, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::string team = below(2) == 0 ? "red" : "blue";
      const std::string kind = below(3) == 0 ? "either" : team;
      proto::Publication change{.removed = below(5) == 0, .key = kind + std::to_string(below(8))};
      if (!change.removed) {
        change.data = next_value(team);
        change.tags = {{"team", team}};
      }
      node_.engine.map_store().write(map, std::move(change), rules_of(map),
                                     {.delta = has_stream(map) && below(4) != 0},
                                     [](const auto& result) { EXPECT_TRUE(result); });
    }
  }

  Values values_of(const std::string& map) {
    Values values;
    node_.engine.map_store().read_state(
        map, rules_of(map), {.size = {1000}}, [&](const EngineResult<MapPage>& page) {
          for (const MapEntry& entry : page->entries) {
            values[entry.publication->key] = *entry.publication->data;
          }
        });
    return values;
  }

  void quieten(Duration time) {
    node_.engine.set_feed_cut(false);
    for (MapClient& member : members_) {
      if (member.client() != nullptr) member.client()->set_window(TestClient::kWideOpen);
    }
    node_.pass(time);
    for (MapClient& member : members_) member.read();
  }

  void expect_copies_without_a_stream_to_be_equal() {
    quieten(lossy_ ? GapNotifier::kMaxDelay : 100ms);
    for (MapClient& member : members_) {
      for (const std::string& map : kMaps) {
        if (!has_stream(map) && member.is_live_in(map)) member.expect_copy(map, values_of(map));
      }
    }
  }

  // Even the loss of a map's last change must come to light, by a check of the position.
  void expect_all_to_catch_up() {
    quieten(lossy_ ? 3min : 1s);
    for (int round = 0; round < 1000 && !are_all_live(); ++round) {
      for (MapClient& member : members_) {
        member.connect(0);
        for (const std::string& map : kMaps) member.advance(map);
      }
      quieten(5ms);
    }
    ASSERT_TRUE(are_all_live());
    for (MapClient& member : members_) {
      for (const std::string& map : kMaps) member.expect_copy(map, values_of(map));
    }
  }

  bool are_all_live() {
    return std::ranges::all_of(members_, [](MapClient& member) {
      return std::ranges::all_of(kMaps, [&](const auto& map) { return member.is_live_in(map); });
    });
  }

  std::mt19937 random_;
  const bool lossy_;
  Coverage& coverage_;
  int values_made_ = 0;
  ChangeLog log_;
  TestNode node_;
  std::deque<MapClient> members_;
};

Coverage run_worlds(bool lossy) {
  Coverage coverage;
  for_each_seed(6, [&](unsigned seed) { World{seed, lossy, coverage}.run(); });
  return coverage;
}

TEST(MapSimulation, WithALossyEngineEachCopyIsRightOrItsClientIsTold) {
  const Coverage coverage = run_worlds(true);

  if (are_seeds_chosen()) return;  // One seed need not reach them all.
  for (const int count :
       {coverage.state_pages, coverage.stream_pages, coverage.held_changes, coverage.compacted,
        coverage.recovered, coverage.removals, coverage.left_filter, coverage.deltas,
        coverage.expired, coverage.compared_keys, coverage.told_in_load, coverage.told_when_live}) {
    EXPECT_GT(count, 0);
  }
}

TEST(MapSimulation, WithAnEngineThatOnlyDelaysAndRepeatsNoClientLoadsAgain) {
  const Coverage coverage = run_worlds(false);

  EXPECT_GT(coverage.compared_keys, 0);
  EXPECT_EQ(coverage.told_in_load, 0);
  EXPECT_EQ(coverage.told_when_live, 0);
  // Only a client that stalls for the write timeout has earned a close.
  for (const auto& [code, count] : coverage.closes) {
    EXPECT_EQ(code, proto::disconnects::write_error.code) << count << " times";
  }
}

}  // namespace
}  // namespace gyre::testing::map_simulation
