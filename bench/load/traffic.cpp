#include "bench/load/traffic.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace gyre::load {
namespace {

/// Few enough for any server's listen backlog.
constexpr std::uint32_t max_joining = 100;

}  // namespace

std::vector<std::string> numbered_names(const std::string& prefix, std::size_t first,
                                        std::size_t count) {
  std::vector<std::string> names;
  while (names.size() < count) names.push_back(prefix + std::to_string(first + names.size()));
  return names;
}

Traffic::Traffic(const Load& load, const std::string& name, std::vector<std::string> channels,
                 const ServerAccess& server, Poller& poller)
    : load_{load},
      channels_{std::move(channels)},
      server_{server},
      record_{.payloads = {load.payload_bytes, std::random_device{}()},
              .checker = DeliveryChecker{load}} {
  std::vector<std::string> own(load.subscriptions);
  for (std::uint32_t client = 0; client < load.clients; ++client) {
    for (std::uint32_t nth = 0; nth < own.size(); ++nth) {
      own[nth] = channels_[record_.checker.channel_of(client, nth)];
    }
    subscribers_.emplace_back(poller, server.clients, *server.protocol,
                              server.protocol->handshake_for(name + std::to_string(client), own),
                              record_, client);
  }
}

bool Traffic::join(std::uint32_t allowed) {
  const bool awaits_ticket = load_.tls_resume && record_.joined == 0;
  const std::uint32_t at_once = awaits_ticket ? 1 : max_joining;
  while (started_ < std::min(allowed, load_.clients) && started_ - record_.joined < at_once) {
    Subscriber& subscriber = subscribers_[started_++];
    subscriber.join();
    if (load_.tls_resume && !awaits_ticket) subscriber.offer_session_of(subscribers_.front());
  }
  return record_.joined == load_.clients;
}

void Traffic::connect_publishers(Poller& poller) {
  if (load_.client_publish) return;
  while (load_.publishes() && publishers_.size() < load_.publishers) {
    publishers_.push_back(make_publisher(poller, server_.api, *server_.protocol, record_));
  }
}

void Traffic::begin(Time start, Time end) {
  schedule_ = Schedule{load_, start, end};
  reset_stats();
}

void Traffic::publish(Time now) {
  DeliveryChecker& checker = record_.checker;
  schedule_.advance(now, checker.outstanding());
  if (load_.client_publish) return publish_from_clients();
  // A channel keeps to one publisher while that is free, so the most of its order can be checked.
  const std::uint64_t preferred = checker.published() % channels_.size();
  for (std::size_t tried = 0; tried < publishers_.size(); ++tried) {
    if (schedule_.due() == 0 || checker.full()) return;
    const auto index = static_cast<std::uint32_t>((preferred + tried) % publishers_.size());
    if (!publishers_[index]->can_publish()) continue;

    batch_.resize(std::min<std::uint64_t>(schedule_.due(), server_.protocol->batch_limit()));
    for (OutgoingMessage& message : batch_) {
      const auto channel = static_cast<std::uint32_t>(checker.published() % channels_.size());
      message = {channels_[channel], checker.publish(channel, index, schedule_.take())};
    }
    record_.stats.published += batch_.size();
    publishers_[index]->publish(batch_);
  }
}

void Traffic::publish_from_clients() {
  DeliveryChecker& checker = record_.checker;
  while (schedule_.due() > 0 && !checker.full()) {
    // Client c is in channel c % channels, so going through the clients goes through the channels.
    const auto client =
        static_cast<std::uint32_t>(checker.published() % (load_.channels * load_.publishers));
    if (subscribers_[client].has_unsent()) return;
    const std::uint32_t channel = client % load_.channels;
    const std::uint32_t member = client / load_.channels;
    ++record_.stats.published;
    subscribers_[client].publish(
        {channels_[channel], checker.publish(channel, member, schedule_.take())});
  }
}

void Traffic::abandon() {
  unsent_ += schedule_.left();
  schedule_.clear();
}

bool Traffic::drained() const {
  return record_.checker.outstanding() == 0 &&
         std::ranges::none_of(publishers_, &Publisher::awaits_response);
}

Faults Traffic::faults() const {
  Faults faults = record_.checker.faults();
  faults.unsent = unsent_;
  return faults;
}

}  // namespace gyre::load
