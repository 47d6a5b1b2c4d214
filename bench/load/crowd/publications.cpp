// Crowds that are sent many publications at once.

#include <algorithm>
#include <array>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"

namespace gyre::load {
namespace {

/// Numbered publications that go to one channel, or to two in turn. It checks that each reader gets
/// those of its channels once, intact and in order, whether as pushes or inside a reply.
class Sequence {
 public:
  Sequence(std::vector<std::string> channels, std::size_t count, std::size_t payload_bytes)
      : channels_{std::move(channels)}, count_{count}, payloads_{payload_bytes, 1} {}

  /// The body of a call of `batch` that publishes the numbers from `first` up to `end`.
  std::string batch(std::size_t first, std::size_t end) const {
    return batch_request(channels_, payloads_, first, end);
  }

  /// `client` is, or will be, subscribed to `channels`.
  void add_reader(JsonClient& client, const std::vector<std::string>& channels) {
    Positions next{count_, count_};
    for (std::size_t index = 0; index < channels_.size(); ++index) {
      if (std::ranges::find(channels, channels_[index]) == channels.end()) continue;
      next[index] = index;
      ++unfinished_;
    }
    client.on_message = [this, next](auto message) mutable { return receive(message, next); };
  }

  void wait_for_readers(CrowdRun& run) const {
    run.wait_for("every publication to reach every subscriber", [&] { return unfinished_ == 0; });
  }

 private:
  /// For each channel, the number that a reader must get next.
  using Positions = std::array<std::uint64_t, 2>;

  bool receive(std::string_view message, Positions& positions) {
    if (JsonClient::is_reply(message) && message.find(R"("recovered":true)") == message.npos) {
      throw CheckFailure{"a client did not recover: " + quote(message)};
    }
    bool found = false;
    for (std::size_t at = 0; (at = message.find('~', at)) != message.npos; at += payloads_.size()) {
      std::uint64_t number = 0;
      const auto payload = message.substr(at - std::min<std::size_t>(at, 2), payloads_.size());
      const bool intact = payloads_.find(payload, number) == Payloads::Found::intact;
      std::uint64_t& next = positions[channels_.size() == 1 ? 0 : number % 2];
      if (!intact || number != next || number >= count_) {
        throw CheckFailure{"a publication was lost, repeated or damaged at " + quote(payload)};
      }
      next += channels_.size();
      if (next >= count_) --unfinished_;
      found = true;
    }
    return found;
  }

  std::vector<std::string> channels_;
  std::size_t count_;
  Payloads payloads_;
  std::size_t unfinished_ = 0;  // Subscriptions that have more to get.
};

void publish_batch(CrowdRun& run, const std::vector<std::string>& channels, std::size_t clients,
                   const CrowdRun::ChannelsOf& channels_of) {
  const std::size_t count = run.scaled(2000);
  Sequence sequence{channels, count, Payloads::min_size};
  auto subscribers = run.connect(clients, channels_of);
  for (std::size_t index = 0; index < clients; ++index) {
    sequence.add_reader(subscribers[index], channels_of(index));
  }
  const std::string batch = sequence.batch(0, count);
  run.measure([&] {
    expect_success(run.call("batch", batch));
    sequence.wait_for_readers(run);
  });
}

/// Calls `batch`, and returns the subscribe command that recovers all that it published.
std::string publish_missed(CrowdRun& run, const std::string& channel, const std::string& batch) {
  const std::string published = run.call("batch", batch);
  expect_success(published);
  constexpr std::string_view key = R"("epoch":")";
  const std::size_t at = published.find(key);
  if (at == std::string::npos) throw Failure{channel + " must have history"};
  const std::size_t start = at + key.size();
  return fmt::format(R"("subscribe":{{"channel":"{}","recover":true,"epoch":"{}"}})", channel,
                     published.substr(start, published.find('"', start) - start));
}

/// A long history that many clients replay. One more publication is made once they have asked, and
/// each must get it after all the others.
class Replay {
 public:
  explicit Replay(CrowdRun& run) : run_{run} {
    // A large call would leave free memory in the server, which would hide the replay's growth.
    constexpr std::size_t per_call = 100;
    for (std::size_t first = 0; first < count_; first += per_call) {
      const std::size_t end = std::min(first + per_call, count_);
      subscribe_ = publish_missed(run, channels_[0], sequence_.batch(first, end));
    }
  }

  const std::vector<std::string>& channels() const { return channels_; }
  /// The command that recovers from offset 0.
  const std::string& subscribe() const { return subscribe_; }

  /// The server is stopped while `ask` has the clients send their requests.
  void measure(std::deque<JsonClient>& clients, const CrowdRun::Step& ask) {
    for (JsonClient& client : clients) sequence_.add_reader(client, channels_);
    run_.measure_at_once(ask, [&] {
      expect_success(run_.call("batch", sequence_.batch(count_, count_ + 1)));
      sequence_.wait_for_readers(run_);
    });
    run_.report("replayed", static_cast<double>(clients.size() * count_));
  }

 private:
  CrowdRun& run_;
  std::size_t count_ = run_.plan().publications;
  std::vector<std::string> channels_{run_.channel("answer")};
  Sequence sequence_{channels_, count_ + 1, 128};
  std::string subscribe_;
};

}  // namespace

void batch_to_one_channel(CrowdRun& run) {
  std::vector channels{run.channel("a")};
  publish_batch(run, channels, run.scaled(10'000), [&](std::size_t) { return channels; });
}

void batch_to_shared_channels(CrowdRun& run) {
  std::vector channels{run.channel("a"), run.channel("b")};
  publish_batch(run, channels, run.scaled(10'000), [&](std::size_t) { return channels; });
}

void batch_to_separate_channels(CrowdRun& run) {
  // Two channels of 10,000 would need more than 20,000 descriptors, which is a common hard limit.
  const std::vector channels{run.channel("a"), run.channel("b")};
  publish_batch(run, channels, 2 * run.scaled(9000),
                [&](std::size_t client) { return std::vector{channels[client % 2]}; });
}

void recover(CrowdRun& run) {
  const std::vector channels{run.channel("news")};
  constexpr std::size_t count = 300;
  Sequence missed{channels, count, 1000};
  const std::string subscribe = publish_missed(run, channels[0], missed.batch(0, count));

  auto clients = run.connect(run.scaled(2000));
  const auto ask = [&] {
    for (JsonClient& client : clients) {
      missed.add_reader(client, channels);
      client.command(subscribe);
    }
  };
  run.measure_at_once(ask, [&] { missed.wait_for_readers(run); });
}

void catch_up(CrowdRun& run) {
  Replay replay{run};
  auto clients = run.connect(run.scaled(2000));
  replay.measure(clients, [&] {
    for (JsonClient& client : clients) client.command(replay.subscribe());
  });
}

void catch_up_in_plain_form(CrowdRun& run) {
  Replay replay{run};
  Target target = run.plan().target;
  target.transport = Transport::plain_sse;
  target.clients.path = uni_sse_path;
  const ServerAccess server{target, {}};

  // The sockets are connected first, because the kernel's backlog may not hold them all. Their
  // requests are sent by the first poll, which is while the server is stopped.
  std::deque<JsonClient> clients;
  while (clients.size() < run.scaled(2000)) {
    ClientHandshake handshake =
        server.protocol->handshake_for(std::to_string(clients.size()), replay.channels());
    handshake.path += "&from=start";
    clients.emplace_back(run.poller(), server, std::move(handshake));
  }
  replay.measure(clients, [] {});
}

void reconnect(CrowdRun& run) {
  const std::vector channels{run.channel("news")};
  constexpr std::size_t missed = 10;
  Sequence sequence{channels, missed + 1, 128};
  const std::string subscribe = publish_missed(run, channels[0], sequence.batch(0, missed));
  std::vector<std::string> connects;
  while (connects.size() < run.scaled(10'000)) {
    connects.push_back(connect_as(std::to_string(connects.size()), run.plan().target));
  }

  std::deque<JsonClient> clients;
  run.measure([&] {
    for (const std::string& connect : connects) {
      JsonClient& client = clients.emplace_back(run.poller(), run.server(), connect);
      client.on_open = [&client, &subscribe] { client.command(subscribe); };
      sequence.add_reader(client, channels);
    }
    // The last publication races with the recoveries, and must reach every client exactly once too.
    run.wait_for("the first client to connect", [&] { return clients.front().has_joined(); });
    expect_success(run.call("batch", sequence.batch(missed, missed + 1)));
    sequence.wait_for_readers(run);
  });
}

}  // namespace gyre::load
