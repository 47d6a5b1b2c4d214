#include "server/engine/sqlite/sqlite_engine.hpp"

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "server/engine/broker_diagnostics.hpp"
#include "server/engine/event_codec.hpp"
#include "server/engine/memory/broker.hpp"
#include "server/engine/sqlite/committer.hpp"
#include "server/engine/stream_rules.hpp"
#include "util/sharded.hpp"

namespace gyre::sqlite {
namespace {

/// Counts the events of each channel that are queued for the disk. Threads: any.
class QueuedEventCounts {
 public:
  void enter(std::string_view channel) {
    auto& shard = shards_.of(channel);
    const std::lock_guard lock{shard.mutex};
    ++shard.counts[std::string{channel}];
  }

  void leave(std::string_view channel) {
    auto& shard = shards_.of(channel);
    const std::lock_guard lock{shard.mutex};
    const auto found = shard.counts.find(channel);
    if (--found->second > 0) return;
    shard.counts.erase(found);
    shrink_if_sparse(shard.counts);
  }

  bool any(std::string_view channel) {
    auto& shard = shards_.of(channel);
    const std::lock_guard lock{shard.mutex};
    return shard.counts.contains(channel);
  }

 private:
  struct Table {
    ByName<std::size_t> counts;
  };

  Sharded<Table> shards_;
};

std::size_t bytes_in(const proto::Publication& publication, const PublishOptions& options) {
  return publication.content_bytes() + options.idempotency_key.size() +
         options.version_epoch.size();
}

/// Stored publications and persistent maps go through the committer. The memory broker handles all
/// other events, at once unless they would overtake a queued event of their channel.
class Engine final : public SqliteEngine, private Broker, private MapStore, private RecordStore {
 public:
  Engine(std::string path, const Clock& clock, MemoryBroker& memory, MapStore& memory_maps)
      : path_{std::move(path)}, clock_{clock}, memory_{memory}, memory_maps_{memory_maps} {}

  EngineParts parts() override { return {.broker = this, .records = this, .maps = this}; }
  void open(EngineCompletion<Done> done) override {
    committer_.open(path_, *listener_, std::move(done));
  }
  std::optional<std::string> unhealthy_reason() const override {
    return committer_.unhealthy_reason();
  }
  void drain(Completion<Done> done) override { committer_.drain(std::move(done)); }
  Counts counts() const override { return committer_.counts(); }

 private:
  void start(BrokerListener& listener) override {
    listener_ = &listener;
    memory_.start(listener);
  }
  void subscribe(std::string_view /*channel*/, EngineCompletion<Done> done) override {
    done(Done{});
  }
  void unsubscribe(std::string_view /*channel*/) override {}

  void publish(std::string_view channel, proto::Publication publication,
               const PublishOptions& options,
               EngineCompletion<proto::StreamPosition> done) override {
    if (options.retention.size > 0) {
      return store(channel, std::move(publication), options, std::move(done));
    }
    if (!queued_.any(channel)) {
      return memory_.publish(channel, std::move(publication), options, std::move(done));
    }
    const std::size_t bytes = bytes_in(publication, options);
    after_queued_events(channel, bytes,
                        [this, held = std::move(publication), options, published = std::move(done)](
                            std::string_view name, const EngineResult<Done>& result) mutable {
                          if (!result) return published(result.error());
                          memory_.publish(name, std::move(held), options, std::move(published));
                        });
  }

  // The committer finishes one transaction's calls before it runs the next one's, and the writes of
  // one transaction fail together.
  std::optional<std::size_t> pipeline_of(std::string_view /*channel*/,
                                         bool is_stored) const override {
    return is_stored ? std::optional<std::size_t>{0} : std::nullopt;
  }

  void publish_join_or_leave(ChannelEvent::Kind kind, std::string_view channel,
                             const proto::ClientInfo& client) override {
    if (!queued_.any(channel)) return memory_.publish_join_or_leave(kind, channel, client);
    after_queued_events(
        channel, client.content_bytes(),
        [this, kind, client](std::string_view name, const EngineResult<Done>& result) {
          if (result) return memory_.publish_join_or_leave(kind, name, client);
          log_lost_join_or_leave(name, result.error());
        });
  }

  void history(std::string_view channel, const HistoryQuery& query,
               EngineCompletion<HistoryPage> done) override {
    submit(channel.size() + (query.since ? query.since->epoch.size() : 0), std::move(done),
           [name = std::string{channel}, query](Store& store) {
             return store.streams().read(name, query);
           });
  }

  void remove_history(std::string_view channel, EngineCompletion<Done> done) override {
    submit(channel.size(), std::move(done), [name = std::string{channel}](Store& store) {
      store.streams().remove_publications(name);
      return Done{};
    });
  }

  void write(std::string_view channel, proto::Publication change, const MapRules& rules,
             const MapWriteOptions& options, EngineCompletion<MapWriteResult> done) override {
    if (!rules.is_persistent()) {
      return memory_maps_.write(channel, std::move(change), rules, options, std::move(done));
    }
    ChannelEvent event{.channel = std::string{channel},
                       .published_at_ms = clock_.unix_millis(),
                       .delta = options.delta && !change.removed};
    const std::size_t bytes = 2 * channel.size() + change.content_bytes() +
                              options.idempotency_key.size() + options.version_epoch.size();
    auto work = [name = event.channel, held = std::move(change), time = event.published_at_ms,
                 rules, options](Store& store) {
      return store.maps().write(name, held, time, rules, options);
    };
    auto finish = [this, event = std::move(event), written = std::move(done)](
                      EngineResult<MapWrite> outcome, Wakeups& wakeups) mutable {
      const std::string name = event.channel;
      if (outcome && outcome->change) {
        event.epoch = outcome->result.position.epoch;
        event.publication = std::move(outcome->change);
        event.previous = std::move(outcome->previous);
        memory_.relay(std::move(event), wakeups);
      }
      queued_.leave(name);
      outcome ? written(std::move(outcome->result)) : written(outcome.error());
    };
    queued_.enter(channel);
    committer_.submit<MapWrite>(bytes, std::move(work), std::move(finish));
  }

  void read_state(std::string_view channel, const MapRules& rules, const MapStateQuery& query,
                  EngineCompletion<MapPage> done) override {
    if (!rules.is_persistent()) {
      return memory_maps_.read_state(channel, rules, query, std::move(done));
    }
    submit(channel.size() + query.cursor.size() + query.key.size(), std::move(done),
           [name = std::string{channel}, query](Store& store) {
             return store.maps().read(name, query);
           });
  }

  void read_changes(std::string_view channel, const MapRules& rules, const MapChangesQuery& query,
                    EngineCompletion<MapPage> done) override {
    if (!rules.is_persistent()) {
      return memory_maps_.read_changes(channel, rules, query, std::move(done));
    }
    submit(channel.size() + query.since_epoch.size(), std::move(done),
           [name = std::string{channel}, query](Store& store) {
             return store.maps().read(name, query);
           });
  }

  void clear(std::string_view channel, const MapRules& rules,
             EngineCompletion<Done> done) override {
    if (!rules.is_persistent()) return memory_maps_.clear(channel, rules, std::move(done));
    committer_.submit<Done>(
        2 * channel.size(),
        [name = std::string{channel}](Store& store) {
          store.maps().clear(name);
          return Done{};
        },
        [this, name = std::string{channel}, cleared = std::move(done)](EngineResult<Done> result,
                                                                       Wakeups& wakeups) {
          if (result) memory_.relay({.kind = ChannelEvent::Kind::gap, .channel = name}, wakeups);
          cleared(std::move(result));
        });
  }

  void put(const Record& record, IfPresent if_present, EngineCompletion<Done> done) override {
    submit(record.key.size() + record.value.size(), std::move(done),
           [record, if_present](Store& store) {
             store.records().put(record, if_present);
             return Done{};
           });
  }

  void read(std::string_view cursor, EngineCompletion<Page> done) override {
    submit(cursor.size(), std::move(done),
           [after = std::string{cursor}](Store& store) { return store.records().read(after); });
  }

  template <class T>
  void submit(std::size_t bytes, EngineCompletion<T> done, auto work) {
    committer_.submit<T>(bytes, std::move(work),
                         [done = std::move(done)](EngineResult<T> result, Wakeups& /*wakeups*/) {
                           done(std::move(result));
                         });
  }

  void store(std::string_view channel, proto::Publication publication,
             const PublishOptions& options, EngineCompletion<proto::StreamPosition> done) {
    ChannelEvent event{.channel = std::string{channel},
                       .published_at_ms = clock_.unix_millis(),
                       .delta = options.delta,
                       .reaches_patterns = options.reaches_patterns};
    const std::size_t bytes = 2 * (channel.size() + bytes_in(publication, options));
    auto work = [name = event.channel, options, version = publication.version,
                 entry = encode_entry(publication, event.delta, event.published_at_ms)](
                    Store& store) -> EngineResult<AppendResult> {
      if (options.step.follows_failure()) return EngineError{std::string{kEarlierStepFailed}};
      return store.streams().publish(name, entry, version, options);
    };
    auto finish = [this, event = std::move(event), published = std::move(done),
                   on_suppressed = options.on_suppressed, step = options.step,
                   held = std::make_shared<proto::Publication>(std::move(publication))](
                      EngineResult<AppendResult> result, Wakeups& wakeups) mutable {
      const std::string name = event.channel;
      if (!result) step.record_failure();
      if (result && result->suppressed) {
        report_suppressed(*result->suppressed, on_suppressed);
      } else if (result) {
        place_in_stream(*held, result->position);
        event.epoch = result->position.epoch;
        event.publication = std::move(held);
        event.previous = std::move(result->previous);
        memory_.relay(std::move(event), wakeups);
      }
      queued_.leave(name);
      result ? published(std::move(result->position)) : published(result.error());
    };
    queued_.enter(channel);
    committer_.submit<AppendResult>(bytes, std::move(work), std::move(finish));
  }

  // Calls `action` after the channel's queued events, or at once with an error if it is refused.
  void after_queued_events(std::string_view channel, std::size_t bytes, auto action) {
    queued_.enter(channel);
    committer_.submit<Done>(
        channel.size() + bytes, [](Store& /*store*/) { return Done{}; },
        [this, name = std::string{channel}, act = std::move(action)](
            const EngineResult<Done>& result, Wakeups& /*wakeups*/) mutable {
          act(name, result);
          queued_.leave(name);
        });
  }

  QueuedEventCounts queued_;
  const std::string path_;
  const Clock& clock_;
  MemoryBroker& memory_;
  MapStore& memory_maps_;
  const BrokerListener* listener_ = nullptr;
  Committer committer_{clock_};  // Declared last, because its calls use the other members.
};

}  // namespace
}  // namespace gyre::sqlite

namespace gyre {

std::unique_ptr<SqliteEngine> make_sqlite_engine(const config::Sqlite& config, const Clock& clock,
                                                 MemoryBroker& memory, MapStore& memory_maps) {
  return std::make_unique<sqlite::Engine>(config.path, clock, memory, memory_maps);
}

}  // namespace gyre
