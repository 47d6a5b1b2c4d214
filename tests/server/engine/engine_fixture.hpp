#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "server/engine/engine.hpp"
#include "server/engine/maps.hpp"

namespace gyre::testing {

using PresenceList = std::map<std::string, proto::ClientInfo>;  // By client id.

/// An engine with nothing in it, as a test sees it.
class TestEngine {
 public:
  virtual ~TestEngine() = default;

  /// Returns once the engine is ready for calls.
  virtual void start(BrokerListener& listener) { broker().start(listener); }

  virtual Broker& broker() = 0;
  virtual PresenceStore& presence() = 0;
  virtual MapStore& maps() { throw std::logic_error{"the engine keeps no maps"}; }
  /// Removes the expired keys of maps, unless the engine does that by itself.
  virtual void expire_keys() {}
  /// Returns once the engine's own clock has moved on this far.
  virtual void advance_time(std::chrono::seconds time) = 0;
  /// Advances by `ttl`, runs the engine's periodic work, and returns once it has removed the
  /// channel's stream.
  virtual void await_expiry(std::string_view /*channel*/, std::chrono::seconds /*ttl*/) {
    throw std::logic_error{"the engine keeps no streams"};
  }
};

/// Calls `call(thread, index)` `each` times on each of `threads` threads.
void from_threads(int threads, int each, const auto& call) {
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    running.emplace_back([&, thread] {
      for (int index = 0; index < each; ++index) call(thread, index);
    });
  }
}

/// Collects values from any thread.
template <class T>
class Inbox {
 public:
  void put(T value) {
    const std::lock_guard lock{mutex_};
    values_.push_back(std::move(value));
    arrived_.notify_all();
  }

  /// Waits for at least `count` values, then takes all there are.
  std::vector<T> take(std::size_t count) {
    std::unique_lock lock{mutex_};
    if (!arrived_.wait_for(lock, std::chrono::minutes{1},
                           [&] { return values_.size() >= count; })) {
      throw std::runtime_error{"the engine did not answer"};
    }
    return std::exchange(values_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<T> values_;
};

/// Makes the call with a completion, and waits for it.
template <class T>
EngineResult<T> result_of(auto call) {
  const auto inbox = std::make_shared<Inbox<EngineResult<T>>>();
  call([inbox](EngineResult<T> result) { inbox->put(std::move(result)); });
  return std::move(inbox->take(1).front());
}

/// The same, but throws if it reports a failure.
template <class T>
T outcome_of(auto call) {
  EngineResult<T> result = result_of<T>(call);
  if (!result) throw std::runtime_error{result.error().message};
  return std::move(*result);
}

/// A completion for a call that the test does not wait for.
inline constexpr auto ignore_result = [](const auto& /*result*/) {};

/// Starts with a line of RESP and of NATS's protocol, to catch an engine that frames by scanning.
inline std::string every_byte() {
  std::string bytes = "\r\n+OK\r\n";
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  return bytes;
}

/// Blocking forms of an engine's calls, and the events it has reported.
class EngineDriver {
 public:
  using Offsets = std::vector<std::uint64_t>;
  using Payloads = std::vector<std::string>;
  using Counts = std::pair<int, int>;

  static constexpr std::string_view kChannel = "news";
  static constexpr Retention kRetention{
      .size = 5, .ttl = std::chrono::hours{1}, .meta_ttl = std::chrono::hours{2}};

  /// Starts the engine, subscribed to kChannel.
  explicit EngineDriver(std::unique_ptr<TestEngine> engine) : engine_{std::move(engine)} {
    engine_->start(events_);
    subscribe(kChannel);
  }

  TestEngine& engine() { return *engine_; }
  Broker& broker() { return engine_->broker(); }
  PresenceStore& presence() { return engine_->presence(); }

  void subscribe(std::string_view channel) {
    events_.set_subscribed(channel, true);
    outcome_of<Done>([&](const auto& done) { broker().subscribe(channel, done); });
  }

  void unsubscribe(std::string_view channel) {
    events_.set_subscribed(channel, false);
    broker().unsubscribe(channel);
  }

  void follow(std::string_view pattern) {
    outcome_of<Done>([&](const auto& done) { broker().subscribe_pattern(pattern, done); });
  }

  proto::StreamPosition publish(proto::Publication publication, const PublishOptions& options,
                                std::string_view channel = kChannel) {
    return outcome_of<proto::StreamPosition>([&](const auto& done) {
      broker().publish(channel, std::move(publication), options, done);
    });
  }

  /// Publishes something that is stored.
  proto::StreamPosition store(Retention retention = kRetention,
                              std::string_view channel = kChannel) {
    return publish({.data = "{}"}, {.retention = retention}, channel);
  }

  HistoryPage history(HistoryQuery query = {.limit = -1}, std::string_view channel = kChannel) {
    if (query.meta_ttl.count() == 0) query.meta_ttl = kRetention.meta_ttl;
    return outcome_of<HistoryPage>(
        [&](const auto& done) { broker().history(channel, query, done); });
  }

  void remove_history(std::string_view channel = kChannel) {
    outcome_of<Done>([&](const auto& done) { broker().remove_history(channel, done); });
  }

  void add_presence(const proto::ClientInfo& client, std::string_view channel = kChannel) {
    outcome_of<Done>([&](const auto& done) { presence().add(channel, client, done); });
  }

  void remove_presence(std::string_view client_id, std::string_view channel = kChannel) {
    outcome_of<Done>([&](const auto& done) { presence().remove(channel, client_id, done); });
  }

  /// Waits for `count` events, and returns all that have not been taken yet.
  std::vector<ChannelEvent> events(std::size_t count) { return events_.take(count); }

  static Offsets offsets_in(const HistoryPage& page) {
    Offsets offsets;
    for (const auto& publication : page.publications) offsets.push_back(publication->offset);
    return offsets;
  }

  static Payloads payloads_of(const std::vector<ChannelEvent>& events) {
    Payloads payloads;
    for (const ChannelEvent& event : events) {
      if (!event.publication) throw std::runtime_error{"an event is not a publication"};
      payloads.push_back(*event.publication->data);
    }
    return payloads;
  }

  /// The payloads delivered so far. It publishes one more, whose arrival marks their end.
  Payloads delivered() {
    const std::string last = "\"last\"";
    publish({.data = last}, {});
    Payloads payloads;
    while (payloads.empty() || payloads.back() != last) {
      for (std::string& data : payloads_of(events(1))) payloads.push_back(std::move(data));
    }
    payloads.pop_back();
    return payloads;
  }

  PresenceList present(std::string_view channel = kChannel) {
    PresenceList all;
    PresencePage page;
    do {
      page = outcome_of<PresencePage>([&](const auto& done) {
        presence().list(channel, page.next, PresencePage::kClients, done);
      });
      EXPECT_LE(page.clients.size(), PresencePage::kClients);
      for (const auto& client : page.clients) all[client->client] = *client;
    } while (!page.next.empty());
    return all;
  }

  Counts clients_and_users() {
    const auto stats =
        outcome_of<PresenceStats>([&](const auto& done) { presence().stats(kChannel, done); });
    return {stats.clients, stats.users};
  }

 private:
  struct Events final : BrokerListener, Inbox<ChannelEvent> {
    void on_event(ChannelEvent event, Wakeups& /*wakeups*/) override { put(std::move(event)); }

    bool has_subscribers(std::string_view channel) const override {
      const std::lock_guard lock{mutex};
      return subscribed.contains(std::string{channel});
    }

    void set_subscribed(std::string_view channel, bool is_subscribed) {
      const std::lock_guard lock{mutex};
      subscribed.erase(std::string{channel});
      if (is_subscribed) subscribed.emplace(channel);
    }

    mutable std::mutex mutex;
    std::set<std::string> subscribed;
  };

  Events events_;  // Outlives the engine that fills it.
  std::unique_ptr<TestEngine> engine_;
};

class EngineFixture : public ::testing::Test, public EngineDriver {
 protected:
  using EngineDriver::EngineDriver;
};

}  // namespace gyre::testing
