// Crowds that load a map or change it.

#include <algorithm>
#include <deque>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"
#include "bench/load/crowd/map_mirror.hpp"

namespace gyre::load {
namespace {

/// A map, what has been written to it, and clients that each keep a copy of it.
class MirroredMap {
 public:
  MirroredMap(CrowdRun& run, std::size_t keys, std::size_t clients)
      : run_{run},
        map_{.channel = run.channel("map"), .keys = keys},
        writes_(keys),
        clients_{run.connect(clients)} {
    for (JsonClient& client : clients_) {
      MapMirror& mirror = mirrors_.emplace_back(client, map_);
      mirror.on_live = [this] { ++live_; };
      mirror.on_change = [this](std::size_t key, std::uint64_t write) {
        ++delivered_;
        if (on_change) on_change(key, write);
      };
    }
  }

  /// Makes `count` writes through the API, to all the keys in a random order, over and over. The
  /// writes of one call run in parallel, so that a store on disk can commit them together.
  void write_through_api(std::size_t count) {
    std::vector<std::size_t> keys(map_.keys);
    std::iota(keys.begin(), keys.end(), 0);
    std::ranges::shuffle(keys, std::minstd_rand{std::random_device{}()});
    const std::size_t per_call = std::min<std::size_t>(100, keys.size());
    for (std::size_t first = 0; first < count; first += per_call) {
      std::string body = R"({"parallel":true,"commands":[)";
      for (std::size_t number = first; number < std::min(first + per_call, count); ++number) {
        body += fmt::format(R"({{"map_publish":{{{}}}}},)", next_write(keys[number % keys.size()]));
      }
      body.back() = ']';
      expect_success(run_.call("batch", body + '}'));
    }
  }

  void fill() { write_through_api(map_.keys); }

  /// Has the client with this number write the key with the same number.
  void write_own_key(std::size_t client) {
    clients_[client].command(fmt::format(R"("publish":{{"type":1,{}}})", next_write(client)));
  }

  void start_loads() {
    for (MapMirror& mirror : mirrors_) mirror.start_load();
  }

  void wait_for_loads() {
    run_.wait_for("every client to load the map", [this] { return live_ == mirrors_.size(); });
  }

  /// Waits until each client has been pushed this many changes.
  void wait_for_changes(std::size_t count) {
    run_.wait_for("every change to reach every client",
                  [&] { return delivered_ == count * mirrors_.size(); });
  }

  void check_copies() const {
    for (const MapMirror& mirror : mirrors_) mirror.expect(writes_);
  }

  std::function<void(std::size_t key, std::uint64_t write)> on_change;

 private:
  std::string next_write(std::size_t key) {
    return fmt::format(R"("channel":"{}","key":"{}","data":{})", map_.channel, key,
                       map_.value(key, writes_[key]++));
  }

  CrowdRun& run_;
  const NumberedMap map_;
  std::vector<std::uint32_t> writes_;  // By key.
  std::deque<JsonClient> clients_;
  std::deque<MapMirror> mirrors_;
  std::size_t live_ = 0;
  std::size_t delivered_ = 0;
};

}  // namespace

// The clients take turns at even intervals, since real ones are not synchronised.
void move_cursors(CrowdRun& run) {
  constexpr Duration period = std::chrono::milliseconds{50};
  const std::size_t clients = run.scaled(200);
  const std::size_t moves = clients * run.scaled(200);
  MirroredMap map{run, clients, clients};
  map.start_loads();
  map.wait_for_loads();

  Time start;
  const auto due = [&](std::size_t move) {
    return start + period * static_cast<Duration::rep>(move) / static_cast<Duration::rep>(clients);
  };
  Histogram latency;
  map.on_change = [&](std::size_t key, std::uint64_t write) {
    latency.add(Clock::now() - due(write * clients + key));
  };
  std::size_t sent = 0;
  CrowdRun::Step send_what_is_due = [&] {
    const Time now = Clock::now();
    while (sent < moves && due(sent) <= now) map.write_own_key(sent++ % clients);
    if (sent < moves) run.after(due(sent) - now, send_what_is_due);
  };
  run.measure([&] {
    start = Clock::now();
    send_what_is_due();
    map.wait_for_changes(moves);
  });

  map.check_copies();
  run.report("changes", static_cast<double>(moves));
  run.report("deliveries", static_cast<double>(moves * clients));
  for (const auto& [name, share] : {std::pair{"change_p50_ms", 0.5}, {"change_p99_ms", 0.99}}) {
    run.report(name, 1e3 * to_seconds(latency.quantile(share).value_or(Duration{})));
  }
}

void load_map(CrowdRun& run) {
  const std::size_t keys = run.scaled(run.plan().keys);
  const std::size_t clients = run.scaled(1000);
  MirroredMap map{run, keys, clients};
  map.fill();
  run.measure_at_once([&] { map.start_loads(); }, [&] { map.wait_for_loads(); });
  map.check_copies();
  run.report("entries", static_cast<double>(keys * clients));
}

void change_map(CrowdRun& run) {
  const std::size_t changes = run.scaled(100'000);
  MirroredMap map{run, run.scaled(run.plan().keys), 1};
  map.fill();
  map.start_loads();
  map.wait_for_loads();

  run.measure([&] {
    map.write_through_api(changes);
    map.wait_for_changes(changes);
  });
  map.check_copies();
  run.report("changes", static_cast<double>(changes));
}

}  // namespace gyre::load
