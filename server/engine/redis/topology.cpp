#include "server/engine/redis/topology.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "server/engine/redis/names.hpp"
#include "server/runtime/log.hpp"

namespace gyre::redis {
namespace {

using namespace std::chrono_literals;

// A master that the sentinels have replaced goes on taking writes, so they are asked often.
// A Cluster's nodes redirect by themselves.
constexpr Duration kSentinelInterval = 1s;
constexpr Duration kClusterInterval = 5s;
constexpr Duration kShortestInterval = 100ms;

constexpr std::uint16_t kNobody = std::numeric_limits<std::uint16_t>::max();

}  // namespace

Endpoint cluster_endpoint(std::string_view host, std::int64_t port, const Endpoint& speaker) {
  if (host.empty() || host == "?") host = speaker.host;
  return {std::string{host}, static_cast<std::uint16_t>(port)};
}

std::optional<Endpoint> master_named_in(const Value& answer) {
  const auto port = static_cast<std::uint16_t>(number_in(answer[1].text()));
  if (port == 0) return std::nullopt;
  return Endpoint{std::string{answer[0].text()}, port};
}

Topology::Topology(const Dialer& dialer, Waker on_change)
    : dialer_{dialer}, on_change_{on_change}, kind_{dialer.config.kind} {}

Async<EngineResult<Done>> Topology::open() {
  EngineResult<Done> answer = co_await ask_anyone();
  asking_ = keep_asking();
  co_return answer;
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

void Topology::move(std::uint16_t slot, const Endpoint& master) {
  const auto known = std::ranges::find(masters_, master);
  if (known != masters_.end() && !owners_.empty()) {
    owners_[slot] = static_cast<std::uint16_t>(known - masters_.begin());
  }
  hurry();
}

void Topology::doubt() {
  ++informant_;
  hurry();
}

void Topology::hurry() {
  if (!std::exchange(hurried_, true)) alarm_.wake();
}

Async<> Topology::keep_asking() {
  bool answered = true;
  while (kind_ != Kind::single || masters_.empty()) {
    const TimePoint asked = dialer_.loop.now();
    const Duration interval = kind_ == Kind::cluster ? kClusterInterval : kSentinelInterval;
    const auto due = [&] { return asked + (hurried_ ? kShortestInterval : interval); };
    while (dialer_.loop.now() < due()) co_await alarm_.sleep_until(due());
    hurried_ = false;

    const EngineResult<Done> answer = co_await ask_anyone();
    if (std::exchange(answered, answer.has_value()) && !answer) {
      log::warn("cannot learn where Redis's masters are", {{"error", answer.error().message}});
    }
  }
  scout_ = nullptr;
  co_return Done{};
}

Async<EngineResult<Done>> Topology::ask_anyone() {
  std::vector<Endpoint> informants = dialer_.config.seeds;
  if (kind_ == Kind::cluster) informants.insert(informants.end(), masters_.begin(), masters_.end());

  const std::size_t first = informant_;
  EngineResult<Done> answer = EngineError{"no address is configured"};
  for (std::size_t i = 0; i < informants.size() && !answer; ++i) {
    answer = co_await ask(informants[(first + i) % informants.size()]);
    if (answer && i > 0) informant_ = first + i;
  }
  co_return answer;
}

Async<EngineResult<Done>> Topology::ask(Endpoint informant) {
  if (!scout_ || scout_->endpoint() != informant) {
    const auto peer = kind_ == Kind::sentinel ? Link::Peer::sentinel : Link::Peer::data;
    scout_ = std::make_unique<Link>(dialer_, informant, peer);
  }

  if (kind_ == Kind::single) {
    const EngineResult<bool> in_cluster = co_await is_in_cluster();
    if (!in_cluster) co_return in_cluster.error();
    if (!*in_cluster) {
      set({std::move(informant)});
      co_return Done{};
    }
    kind_ = Kind::cluster;
  }

  const bool cluster = kind_ == Kind::cluster;
  auto asking =
      cluster ? scout_->ask({"CLUSTER", "SLOTS"})
              : scout_->ask({"SENTINEL", "get-master-addr-by-name", dialer_.config.master_name});
  const EngineResult<Reply> reply = unless_refused(co_await asking);
  if (!reply) co_return reply.error();
  co_return cluster ? learn_from_cluster(*reply) : learn_from_sentinel(*reply);
}

// Some servers answer CLUSTER SLOTS without being in a Cluster, so INFO decides unless it is
// denied.
Async<EngineResult<bool>> Topology::is_in_cluster() {
  auto asking = scout_->ask({"INFO", "cluster"});
  const EngineResult<Reply> info = co_await asking;
  if (!info) co_return info.error();
  if (!info->is_error()) co_return info_field(info->text(), "cluster_enabled") == "1";

  auto asking_slots = scout_->ask({"CLUSTER", "SLOTS"});
  const EngineResult<Reply> slots = co_await asking_slots;
  if (!slots) co_return slots.error();
  co_return !slots->is_error();
}

EngineResult<Done> Topology::learn_from_sentinel(const Value& address) {
  std::optional<Endpoint> master = master_named_in(address);
  if (!master) {
    return EngineError{to_string(scout_->endpoint()) + ": the sentinel knows no master named " +
                       dialer_.config.master_name};
  }
  set({std::move(*master)});
  return Done{};
}

// Each range is its first slot, its last, and then its servers, the master first.
EngineResult<Done> Topology::learn_from_cluster(const Value& ranges) {
  const auto master_in = [&](Value range) {
    return cluster_endpoint(range[2][0].text(), range[2][1].integer(), scout_->endpoint());
  };
  std::vector<Endpoint> masters;
  masters.reserve(ranges.size());
  for (std::size_t i = 0; i < ranges.size(); ++i) masters.push_back(master_in(ranges[i]));
  std::ranges::sort(masters);
  masters.erase(std::unique(masters.begin(), masters.end()), masters.end());
  if (masters.empty() || std::ranges::count(masters, 0, &Endpoint::port) > 0) {
    return EngineError{to_string(scout_->endpoint()) + ": the Cluster's slots are not assigned"};
  }

  std::vector<std::uint16_t> owners(kSlotCount, kNobody);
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
