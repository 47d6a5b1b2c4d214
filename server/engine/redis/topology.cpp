#include "server/engine/redis/topology.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "server/engine/redis/names.hpp"
#include "server/runtime/log.hpp"
#include "util/strings.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

// A master that the sentinels have replaced keeps taking writes, so they are polled often. A
// Cluster's nodes redirect by themselves.
constexpr Duration kSentinelInterval = 1s;
constexpr Duration kClusterInterval = 5s;
constexpr Duration kShortestInterval = 100ms;

constexpr std::uint16_t kNoMaster = std::numeric_limits<std::uint16_t>::max();

}  // namespace

Endpoint cluster_endpoint(std::string_view host, std::int64_t port, const Endpoint& reporter) {
  if (host.empty() || host == "?") host = reporter.host;
  return {std::string{host}, static_cast<std::uint16_t>(port)};
}

std::optional<Endpoint> parse_redirect(std::string_view error, const Endpoint& reporter) {
  const std::string_view address = error.substr(error.rfind(' ') + 1);
  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto port = parse_integer<std::uint16_t>(address.substr(colon + 1)).value_or(0);
  if (port == 0) return std::nullopt;
  return cluster_endpoint(address.substr(0, colon), port, reporter);
}

std::optional<Endpoint> parse_sentinel_master(const Value& reply) {
  const auto port = static_cast<std::uint16_t>(leading_number(reply[1].text()));
  if (port == 0) return std::nullopt;
  return Endpoint{std::string{reply[0].text()}, port};
}

Topology::Topology(const ShardEnvironment& env, Waker on_change)
    : env_{env}, on_change_{on_change}, kind_{env.config.kind} {}

Async<EngineResult<Done>> Topology::open() {
  EngineResult<Done> result = co_await refresh();
  polling_ = poll();
  co_return result;
}

const Endpoint* Topology::master_of(std::uint16_t slot) const {
  const std::size_t index = owners_.empty() ? 0 : owners_[slot];
  return index < masters_.size() ? &masters_[index] : nullptr;
}

std::optional<std::uint16_t> Topology::first_slot_of(const Endpoint& master) const {
  const auto index = std::ranges::find(masters_, master) - masters_.begin();
  const auto slot = std::ranges::find(owners_, index);
  if (slot == owners_.end()) return std::nullopt;
  return static_cast<std::uint16_t>(slot - owners_.begin());
}

void Topology::on_slot_moved(std::uint16_t slot, const Endpoint& master) {
  const auto known = std::ranges::find(masters_, master);
  if (known != masters_.end() && !owners_.empty()) {
    owners_[slot] = static_cast<std::uint16_t>(known - masters_.begin());
  }
  refresh_soon();
}

void Topology::refresh_from_another() {
  ++first_source_;
  refresh_soon();
}

void Topology::refresh_soon() {
  if (!std::exchange(refresh_is_due_, true)) alarm_.wake();
}

Async<> Topology::poll() {
  bool answered = true;
  while (kind_ != Kind::single || masters_.empty()) {
    const TimePoint asked = env_.loop.now();
    const Duration interval = kind_ == Kind::cluster ? kClusterInterval : kSentinelInterval;
    const auto due = [&] { return asked + (refresh_is_due_ ? kShortestInterval : interval); };
    while (env_.loop.now() < due()) co_await alarm_.sleep_until(due());
    refresh_is_due_ = false;

    const EngineResult<Done> result = co_await refresh();
    if (std::exchange(answered, result.has_value()) && !result) {
      log::warn("cannot learn where Redis's masters are", {{"error", result.error().message}});
    }
  }
  connection_ = nullptr;
  co_return Done{};
}

Async<EngineResult<Done>> Topology::refresh() {
  std::vector<Endpoint> sources = env_.config.seeds;
  if (kind_ == Kind::cluster) sources.insert(sources.end(), masters_.begin(), masters_.end());

  const std::size_t first = first_source_;
  EngineResult<Done> result = EngineError{"no address is configured"};
  for (std::size_t i = 0; i < sources.size() && !result; ++i) {
    result = co_await ask(sources[(first + i) % sources.size()]);
    if (result && i > 0) first_source_ = first + i;
  }
  co_return result;
}

Async<EngineResult<Done>> Topology::ask(Endpoint source) {
  if (!connection_ || connection_->endpoint() != source) {
    const auto role =
        kind_ == Kind::sentinel ? RedisConnection::Role::sentinel : RedisConnection::Role::data;
    connection_ = std::make_unique<RedisConnection>(env_, source, role);
  }

  if (kind_ == Kind::single) {
    const EngineResult<bool> in_cluster = co_await is_in_cluster();
    if (!in_cluster) co_return in_cluster.error();
    if (!*in_cluster) {
      set({std::move(source)});
      co_return Done{};
    }
    kind_ = Kind::cluster;
  }

  const bool cluster = kind_ == Kind::cluster;
  auto asking =
      cluster ? connection_->ask({"CLUSTER", "SLOTS"})
              : connection_->ask({"SENTINEL", "get-master-addr-by-name", env_.config.master_name});
  const EngineResult<Reply> reply = fail_on_error_reply(co_await asking);
  if (!reply) co_return reply.error();
  co_return cluster ? learn_from_cluster(*reply) : learn_from_sentinel(*reply);
}

// Some servers answer CLUSTER SLOTS without being in a Cluster, so INFO decides unless it is
// denied.
Async<EngineResult<bool>> Topology::is_in_cluster() {
  auto asking = connection_->ask({"INFO", "cluster"});
  const EngineResult<Reply> info = co_await asking;
  if (!info) co_return info.error();
  if (!info->is_error()) co_return info_field(info->text(), "cluster_enabled") == "1";

  auto asking_slots = connection_->ask({"CLUSTER", "SLOTS"});
  const EngineResult<Reply> slots = co_await asking_slots;
  if (!slots) co_return slots.error();
  co_return !slots->is_error();
}

EngineResult<Done> Topology::learn_from_sentinel(const Value& address) {
  std::optional<Endpoint> master = parse_sentinel_master(address);
  if (!master) {
    return EngineError{to_string(connection_->endpoint()) +
                       ": the sentinel knows no master named " + env_.config.master_name};
  }
  set({std::move(*master)});
  return Done{};
}

// Each range has its first slot, its last slot, and then its servers, the master first.
EngineResult<Done> Topology::learn_from_cluster(const Value& ranges) {
  const auto master_in = [&](Value range) {
    return cluster_endpoint(range[2][0].text(), range[2][1].integer(), connection_->endpoint());
  };
  std::vector<Endpoint> masters;
  masters.reserve(ranges.size());
  for (std::size_t i = 0; i < ranges.size(); ++i) masters.push_back(master_in(ranges[i]));
  std::ranges::sort(masters);
  masters.erase(std::unique(masters.begin(), masters.end()), masters.end());
  if (masters.empty() || std::ranges::count(masters, 0, &Endpoint::port) > 0) {
    return EngineError{to_string(connection_->endpoint()) +
                       ": the Cluster's slots are not assigned"};
  }

  std::vector<std::uint16_t> owners(kSlotCount, kNoMaster);
  master_ids_.resize(masters.size());
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const auto owner = std::ranges::lower_bound(masters, master_in(ranges[i])) - masters.begin();
    master_ids_[static_cast<std::size_t>(owner)] = ranges[i][2][2].text();
    const auto last = std::min(static_cast<std::size_t>(ranges[i][1].integer()), kSlotCount - 1);
    for (auto slot = static_cast<std::size_t>(ranges[i][0].integer()); slot <= last; ++slot) {
      owners[slot] = static_cast<std::uint16_t>(owner);
    }
  }
  set(std::move(masters), std::move(owners));
  return Done{};
}

void Topology::set(std::vector<Endpoint> masters, std::vector<std::uint16_t> owners) {
  owners_ = std::move(owners);
  if (masters == masters_) return;
  for (const Endpoint& master : masters) {
    if (masters_.empty() || std::ranges::binary_search(masters_, master)) continue;
    log::info("Redis has a new master", {{"address", to_string(master)}});
  }
  masters_ = std::move(masters);
  on_change_();
}

}  // namespace gyre::redis
