#pragma once

#include <memory>
#include <ostream>
#include <vector>

#include "tests/server/engine/memory/test_engine.hpp"
#include "tests/server/engine/remote_test_engine.hpp"
#include "tests/server/engine/sqlite/test_engine.hpp"

// The engines that the contract's suites run on. An engine joins by a factory here and a place in
// the suites' lists.

namespace gyre::testing {

struct EngineFactory {
  const char* name;
  std::unique_ptr<TestEngine> (*make)();

  friend std::ostream& operator<<(std::ostream& out, const EngineFactory& factory) {
    return out << factory.name;
  }
};

template <class Engine, auto... Arguments>
std::unique_ptr<TestEngine> make_engine() {
  return std::make_unique<Engine>(Arguments...);
}

inline constexpr EngineFactory kMemory{"memory", make_engine<MemoryTestEngine>};
inline constexpr EngineFactory kNats{"nats", make_engine<NatsTestEngine>};
inline constexpr EngineFactory kSqlite{"sqlite", make_engine<SqliteTestEngine>};

/// Every Redis topology, and `others`.
inline auto redis_and(std::vector<EngineFactory> others) {
  others.insert(others.end(), {{"redis", make_engine<RedisTestEngine, Topology::single>},
                               {"redis_sharded", make_engine<RedisTestEngine, Topology::sharded>},
                               {"redis_sentinel", make_engine<RedisTestEngine, Topology::sentinel>},
                               {"redis_cluster", make_engine<RedisTestEngine, Topology::cluster>}});
  return ::testing::ValuesIn(others);
}

/// The base of a suite that runs on several engines.
class Contract : public EngineFixture, public ::testing::WithParamInterface<EngineFactory> {
 protected:
  Contract() : EngineFixture{GetParam().make()} {}
};

}  // namespace gyre::testing
