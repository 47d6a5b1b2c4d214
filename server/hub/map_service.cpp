#include "server/hub/map_service.hpp"

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "server/hub/publish_trace.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/utf8.hpp"

namespace gyre {
namespace {

MapRules rules_of(const config::ChannelOptions& options) {
  using std::chrono::ceil;
  using std::chrono::milliseconds;
  const config::MapOptions& map = options.map;
  return {.key_ttl = ceil<milliseconds>(map.key_ttl),
          .stream_size = static_cast<std::size_t>(map.effective_stream_size()),
          .stream_ttl = ceil<milliseconds>(map.effective_stream_ttl()),
          .meta_ttl = ceil<milliseconds>(map.effective_meta_ttl()),
          .idempotency_ttl = ceil<std::chrono::seconds>(options.idempotent_result_ttl),
          .max_keys = static_cast<std::size_t>(map.max_keys),
          .max_bytes = static_cast<std::size_t>(map.max_bytes)};
}

// Clients are sent a key as text, so two keys that are not UTF-8 could look like one to them.
std::optional<EngineError> check_key(std::string_view key) {
  constexpr auto kBadRequest = EngineError::Kind::bad_request;
  if (key.empty()) return EngineError{"the key is empty", kBadRequest};
  if (key.size() > kMaxMapKeyBytes) {
    return EngineError{"the key is longer than " + std::to_string(kMaxMapKeyBytes) + " bytes",
                       kBadRequest};
  }
  if (!is_utf8(key)) return EngineError{"the key is not UTF-8", kBadRequest};
  return std::nullopt;
}

const metrics::Label kSuppression{"reason",
                                  {"idempotency", "version", "key_exists", "key_not_found"}};
const metrics::Counter suppressed_writes{{"centrifugo_map_broker_publish_suppressed_count",
                                          "Writes to maps that changed nothing.",
                                          {kSuppression}}};
const metrics::Counter suppressed_removals{{"centrifugo_map_broker_remove_suppressed_count",
                                            "Removals from maps that changed nothing.",
                                            {kSuppression}}};
const metrics::Counter refused_writes{
    {"gyre_map_refused_writes_total",
     "Writes refused at map.max_keys, map.max_bytes or channel.map_memory_limit."}};

void count_refusal(const EngineResult<MapWriteResult>& result) {
  if (!result && result.error().kind == EngineError::Kind::over_limit) refused_writes.at().add();
}

}  // namespace

Future<EngineResult<MapWriteResult>> MapService::write(Loop& loop, ChannelRef channel,
                                                       proto::Publication change,
                                                       MapWriteOptions options) const {
  Future<EngineResult<MapWriteResult>> future{loop};
  start_write(channel, std::move(change), std::move(options), future.completion());
  return future;
}

void MapService::write_and_forget(ChannelRef channel, proto::Publication change,
                                  MapWriteOptions options) const {
  start_write(channel, std::move(change), std::move(options),
              [name = std::string{channel.name}](const EngineResult<MapWriteResult>& result) {
                static log::Throttled failed{"a client's entry in a map was not updated"};
                if (!result) failed.error({{"channel", name}, {"error", result.error().message}});
              });
}

void MapService::start_write(ChannelRef channel, proto::Publication change, MapWriteOptions options,
                             EngineCompletion<MapWriteResult> done) const {
  if (auto error = check_key(change.key)) return done(std::move(*error));
  const MapRules rules = rules_of(channel.options);
  if (options.version != 0 && !rules.has_stream()) {
    return done(EngineError{"an ephemeral map has no versions"});
  }
  options.delta = rules.has_stream() && (options.delta || channel.options.delta_publish);

  // A renewal is suppressed nearly always, which nobody needs to see.
  if (options.renews_key) {
    return store_->write(channel.name, std::move(change), rules, options,
                         [done = std::move(done)](EngineResult<MapWriteResult> result) {
                           count_refusal(result);
                           done(std::move(result));
                         });
  }
  const auto& suppressed = change.removed ? suppressed_removals : suppressed_writes;
  auto finish = [&suppressed, discard = trace_publish(tracer_, channel.name, change),
                 done = std::move(done)](EngineResult<MapWriteResult> result) {
    count_refusal(result);
    if (result && result->suppressed) {
      suppressed.at(*result->suppressed).add();
      if (discard) discard("it is suppressed: " + std::string{name_of(*result->suppressed)});
    }
    done(std::move(result));
  };
  metrics::sent_to_broker.at(metrics::BrokerMessage::publication).add();
  store_->write(channel.name, std::move(change), rules, options, std::move(finish));
}

Future<EngineResult<MapPage>> MapService::read(Loop& loop, ChannelRef channel,
                                               const MapStateQuery& query) const {
  Future<EngineResult<MapPage>> future{loop};
  store_->read_state(channel.name, rules_of(channel.options), query, future.completion());
  return future;
}

Future<EngineResult<MapPage>> MapService::read(Loop& loop, ChannelRef channel,
                                               const MapChangesQuery& query) const {
  Future<EngineResult<MapPage>> future{loop};
  store_->read_changes(channel.name, rules_of(channel.options), query, future.completion());
  return future;
}

Future<EngineResult<Done>> MapService::clear(Loop& loop, ChannelRef channel) const {
  Future<EngineResult<Done>> future{loop};
  store_->clear(channel.name, rules_of(channel.options), future.completion());
  return future;
}

}  // namespace gyre
