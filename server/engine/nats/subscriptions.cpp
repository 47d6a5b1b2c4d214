#include "server/engine/nats/subscriptions.hpp"

#include <memory>
#include <utility>

#include "server/runtime/log_throttle.hpp"

namespace gyre::nats {
namespace {

// Batches keep a large number of channels from filling a buffer, blocking the loop or timing out.
constexpr std::size_t kRestoredAtOnce = 1024;

}  // namespace

// Only the connection's pending calls own it, so it does not outlive the connection.
struct Subscriptions::Restoration {
  NatsConnection& connection;
  std::vector<Sid> remaining;
  std::function<void(std::vector<Sid>)> done;
  Sid unlisted_below = 0;  // Subscriptions with a lower id have not been added to `remaining` yet.
  std::vector<Sid> refused;
};

Sid Subscriptions::add(Subscription subscription) {
  by_sid_.emplace(++last_sid_, std::move(subscription));
  return last_sid_;
}

void Subscriptions::remove(Sid sid) { by_sid_.erase(sid); }

const Subscription* Subscriptions::find(Sid sid) const {
  const auto found = by_sid_.find(sid);
  return found == by_sid_.end() ? nullptr : &found->second;
}

void Subscriptions::deliver(Sid sid, const Message& message) const {
  if (const Subscription* subscription = find(sid)) subscription->receiver(message);
}

void Subscriptions::restore(NatsConnection& connection, std::vector<Sid> sids,
                            std::function<void(std::vector<Sid>)> done) const {
  restore_batch(
      std::make_shared<Restoration>(Restoration{connection, std::move(sids), std::move(done)}));
}

void Subscriptions::restore_all(NatsConnection& connection,
                                std::function<void(std::vector<Sid>)> done) const {
  restore_batch(
      std::make_shared<Restoration>(Restoration{connection, {}, std::move(done), last_sid_ + 1}));
}

void Subscriptions::restore_batch(const std::shared_ptr<Restoration>& restoration) const {
  auto& [connection, remaining, done, unlisted_below, refused] = *restoration;
  if (connection.closed()) return;
  for (auto entry = by_sid_.lower_bound(unlisted_below);
       entry != by_sid_.begin() && remaining.size() < kRestoredAtOnce;) {
    unlisted_below = (--entry)->first;
    remaining.push_back(unlisted_below);
  }
  if (remaining.empty()) return done(std::move(refused));

  for (std::size_t count = 0; count < kRestoredAtOnce && !remaining.empty(); ++count) {
    const Sid sid = remaining.back();
    remaining.pop_back();
    const Subscription* subscription = find(sid);
    if (subscription == nullptr) continue;
    connection.subscribe(subscription->subject, sid,
                         [this, restoration, sid](const EngineResult<Done>& result) {
                           if (!result) on_refused(*restoration, sid, result.error());
                         });
  }
  connection.confirm(
      [this, restoration](const EngineResult<Done>&) { restore_batch(restoration); });
}

void Subscriptions::on_refused(Restoration& restoration, Sid sid, const EngineError& error) const {
  const Subscription* subscription = find(sid);
  if (subscription == nullptr || restoration.connection.closed()) return;
  if (subscription->required) return restoration.connection.fail(error.message);
  restoration.refused.push_back(sid);
  static log::Throttled line{"NATS subscription not restored"};
  line.error({{"subject", subscription->subject}, {"error", error.message}});
}

}  // namespace gyre::nats
