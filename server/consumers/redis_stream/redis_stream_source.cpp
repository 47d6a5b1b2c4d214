#include "server/consumers/redis_stream/redis_stream_source.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>
#include <vector>

#include "server/consumers/redis_stream/stream_reader.hpp"
#include "server/net/resolver.hpp"

namespace gyre::consumers {
namespace {

config::RedisShard allowing_blocking_reads(config::RedisShard shard) {
  shard.io_timeout += StreamReader::kBlockTime;
  return shard;
}

class RedisStreamSource final : public Source {
 public:
  explicit RedisStreamSource(Consumer& consumer)
      : consumer_{consumer},
        shard_{allowing_blocking_reads(consumer.config().redis_stream.shards.front())},
        resolver_{consumer.loop().clock(),
                  [&loop = consumer.loop()](Task task) { loop.post(std::move(task)); }},
        env_{consumer.loop(), resolver_, shard_, redis::dial_context(shard_.data.tls),
             redis::dial_context(shard_.sentinel.tls)} {
    const std::vector<std::string>& keys = consumer.config().redis_stream.streams;
    for (const std::string& key : std::set(keys.begin(), keys.end())) {
      readers_.emplace_back(consumer, env_, topology_, key,
                            Waker::to<&RedisStreamSource::report>(*this));
    }
  }

  Async<SourceResult<>> open() override {
    const EngineResult<Done> found = co_await topology_.open();
    if (!found) co_return SourceError{found.error().message};
    for (StreamReader& reader : readers_) {
      const EngineResult<Done> opened = co_await reader.open();
      if (!opened) co_return SourceError{describe(reader, opened.error().message)};
    }
    co_return Done{};
  }

  void start() override {
    for (StreamReader& reader : readers_) reader.start();
  }

  Async<> stop() override {
    std::vector<Async<>> stops;
    stops.reserve(readers_.size());
    for (StreamReader& reader : readers_) stops.push_back(reader.stop());
    for (Async<>& stopping : stops) co_await stopping;
    co_return Done{};
  }

 private:
  static std::string describe(const StreamReader& reader, const std::string& error) {
    return "stream " + reader.key() + ": " + error;
  }

  void report() {
    std::uint64_t lag = 0;
    for (const StreamReader& reader : readers_) lag += reader.lag();
    consumer_.set_lag(lag);

    const auto failing = std::ranges::find_if(
        readers_, [](const StreamReader& reader) { return reader.error().has_value(); });
    if (failing == readers_.end()) return consumer_.set_up();
    consumer_.set_down(describe(*failing, *failing->error()));
  }

  Consumer& consumer_;
  const config::RedisShard shard_;
  Resolver resolver_;
  const redis::ShardEnvironment env_;
  redis::Topology topology_{env_, Waker{}};  // Each command looks up its master.
  std::deque<StreamReader> readers_;
};

}  // namespace

std::unique_ptr<Source> make_redis_stream_source(Consumer& consumer) {
  return std::make_unique<RedisStreamSource>(consumer);
}

}  // namespace gyre::consumers
