#include "bench/load/traffic.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace gyre::load {
namespace {

/// Few enough for any server's listen backlog.
constexpr std::uint32_t max_joining = 100;

}  // namespace

Traffic::Traffic(const Load& load, const std::string& name, std::vector<std::string> channels,
                 const Route& route, Poller& poller)
    : load_{load},
      channels_{std::move(channels)},
      route_{route},
      tally_{.payloads = {load.payload_bytes, std::random_device{}()}, .ledger = Ledger{load}} {
  std::vector<std::string> own(load.subscriptions);
  for (std::uint32_t client = 0; client < load.clients; ++client) {
    for (std::uint32_t nth = 0; nth < own.size(); ++nth) {
      own[nth] = channels_[tally_.ledger.channel_of(client, nth)];
    }
    subscribers_.emplace_back(poller, route.clients, *route.dialect,
                              route.dialect->greet(name + std::to_string(client), own), tally_,
                              client);
  }
}

bool Traffic::join() {
  while (started_ < load_.clients && started_ - tally_.joined < max_joining) {
    subscribers_[started_++].join();
  }
  return tally_.joined == load_.clients;
}

void Traffic::connect_publishers(Poller& poller) {
  while (load_.publishes() && publishers_.size() < load_.publishers) {
    publishers_.push_back(make_publisher(poller, route_.api, *route_.dialect, tally_));
  }
}

void Traffic::begin(Time start, Time end) {
  schedule_ = Schedule{load_, start, end};
  tally_.figures = {};
}

void Traffic::publish(Time now) {
  Ledger& ledger = tally_.ledger;
  schedule_.advance(now, ledger.outstanding());
  // A channel keeps to one publisher while that is free, so the most of its order can be checked.
  const std::uint64_t preferred = ledger.published() % channels_.size();
  for (std::size_t tried = 0; tried < publishers_.size(); ++tried) {
    if (schedule_.due() == 0 || ledger.full()) return;
    const auto index = static_cast<std::uint32_t>((preferred + tried) % publishers_.size());
    if (!publishers_[index]->can_publish()) continue;

    batch_.resize(std::min<std::uint64_t>(schedule_.due(), route_.dialect->batch_limit()));
    for (Outgoing& message : batch_) {
      const auto channel = static_cast<std::uint32_t>(ledger.published() % channels_.size());
      message = {channels_[channel], ledger.publish(channel, index, schedule_.take())};
    }
    tally_.figures.published += batch_.size();
    publishers_[index]->publish(batch_);
  }
}

void Traffic::abandon() {
  unsent_ += schedule_.left();
  schedule_.clear();
}

bool Traffic::drained() const {
  return tally_.ledger.outstanding() == 0 &&
         std::ranges::none_of(publishers_, &Publisher::awaits_answer);
}

Faults Traffic::faults() const {
  Faults faults = tally_.ledger.faults();
  faults.unsent = unsent_;
  return faults;
}

}  // namespace gyre::load
