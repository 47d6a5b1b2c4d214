#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/engine/maps.hpp"
#include "tests/server/engine/engine_fixture.hpp"

namespace gyre::testing {

// TTLs are long, because a remote engine's clock keeps running in real time.
inline constexpr MapRules kEphemeralMap{.key_ttl = std::chrono::hours{1}};
inline constexpr MapRules kRecoverableMap{.key_ttl = std::chrono::hours{1},
                                          .stream_size = 5,
                                          .stream_ttl = std::chrono::minutes{20},
                                          .meta_ttl = std::chrono::hours{5}};
inline constexpr MapRules kPersistentMap{.stream_size = 5, .stream_ttl = std::chrono::minutes{20}};

/// Blocking forms of the calls for one map. Ownership: borrows the engine.
struct MapDriver {
  using Values = std::map<std::string, std::string>;
  using Offsets = EngineDriver::Offsets;

  static constexpr MapPageSize kWholePage{.entries = 100'000, .bytes = std::size_t{64} << 20};

  EngineResult<MapWriteResult> try_write(proto::Publication change,
                                         const MapWriteOptions& options = {}) const {
    return result_of<MapWriteResult>([&](const auto& done) {
      engine.maps().write(channel, std::move(change), rules, options, done);
    });
  }

  MapWriteResult write(proto::Publication change, const MapWriteOptions& options = {}) const {
    return outcome_of<MapWriteResult>([&](const auto& done) {
      engine.maps().write(channel, std::move(change), rules, options, done);
    });
  }

  MapWriteResult put(std::string key, std::string data, const MapWriteOptions& options = {}) const {
    return write({.data = std::move(data), .key = std::move(key)}, options);
  }

  MapWriteResult remove(std::string key, const MapWriteOptions& options = {}) const {
    return write({.removed = true, .key = std::move(key)}, options);
  }

  /// Whether the write fails at a limit.
  bool refuses(std::string key, std::string data, const MapWriteOptions& options = {}) const {
    const auto result = try_write({.data = std::move(data), .key = std::move(key)}, options);
    return !result && result.error().kind == EngineError::Kind::over_limit;
  }

  MapPage state(const MapStateQuery& query = {}) const {
    return outcome_of<MapPage>(
        [&](const auto& done) { engine.maps().read_state(channel, rules, query, done); });
  }

  MapPage changes(const MapChangesQuery& query = {.size = kWholePage}) const {
    return outcome_of<MapPage>(
        [&](const auto& done) { engine.maps().read_changes(channel, rules, query, done); });
  }

  /// The offsets of the changes that the query reads.
  Offsets offsets(const MapChangesQuery& query = {.size = kWholePage}) const {
    Offsets found;
    for (const MapEntry& change : changes(query).entries) {
      found.push_back(change.publication->offset);
    }
    return found;
  }

  void clear() const {
    outcome_of<Done>([&](const auto& done) { engine.maps().clear(channel, rules, done); });
  }

  /// The whole state, read in pages of this size.
  Values values(MapPageSize size = kWholePage) const {
    Values all;
    MapPage page;
    do {
      page = state({.size = size, .cursor = page.next});
      for (const MapEntry& entry : page.entries) {
        all[entry.publication->key] = *entry.publication->data;
      }
    } while (!page.next.empty());
    return all;
  }

  TestEngine& engine;
  MapRules rules;
  std::string channel{EngineDriver::kChannel};
};

}  // namespace gyre::testing
