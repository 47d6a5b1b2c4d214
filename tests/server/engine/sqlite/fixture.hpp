#pragma once

#include <filesystem>
#include <fstream>
#include <future>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include <gtest/gtest.h>

#include "server/engine/sqlite/database.hpp"
#include "server/engine/sqlite/sqlite_engine.hpp"
#include "tests/server/engine/sqlite/test_engine.hpp"

namespace gyre::testing {

inline constexpr Retention kRetention = EngineDriver::kRetention;

struct NoSubscribers final : BrokerListener {
  void on_event(ChannelEvent /*event*/, Wakeups& /*wakeups*/) override {}
};
inline const NoSubscribers no_subscribers;

inline std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream{path, std::ios::binary}.rdbuf();
  return text.str();
}

class Node : public EngineDriver {
 public:
  explicit Node(std::shared_ptr<Disk> disk)
      : EngineDriver{std::make_unique<SqliteTestEngine>(std::move(disk))} {}

  SqliteEngine& sqlite() { return static_cast<SqliteTestEngine&>(engine()).sqlite(); }

  bool continues(const proto::StreamPosition& position, auto... channel) {
    return history({.compare_with = position}, channel...).continues(position);
  }

  void put(const RecordStore::Record& record, RecordStore::IfPresent if_present) {
    outcome_of<Done>(
        [&](const auto& done) { sqlite().parts().records->put(record, if_present, done); });
  }

  RecordStore::Page records(std::string_view cursor = {}) {
    return outcome_of<RecordStore::Page>(
        [&](const auto& done) { sqlite().parts().records->read(cursor, done); });
  }

  /// Blocks the engine's thread, as a slow disk would, until the result is destroyed.
  [[nodiscard]] std::promise<void> stall() {
    std::promise<void> release;
    const auto stalled = std::make_shared<Inbox<Done>>();
    sqlite().drain([stalled, released = release.get_future().share()](Done done) {
      stalled->put(done);
      released.wait();
    });
    stalled->take(1);
    return release;
  }
};

class SqliteTest : public ::testing::Test {
 protected:
  void execute(const std::string& sql) const {
    std::ofstream{disk->path(), std::ios::app}.close();
    sqlite::Database{disk->path()}.execute(sql.c_str());
  }

  std::shared_ptr<Disk> disk = std::make_shared<Disk>();
};

}  // namespace gyre::testing
