#pragma once

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "server/engine/memory/map_store.hpp"
#include "server/engine/memory/presence.hpp"
#include "server/engine/sqlite/sqlite_engine.hpp"
#include "tests/server/engine/engine_fixture.hpp"
#include "tests/server/engine/server_process.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {

/// What survives an engine's restart: its directory and the clock.
class Disk {
 public:
  Disk() {
    if (::mkdtemp(directory_.data()) == nullptr) throw std::runtime_error{"no temporary directory"};
  }
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;

  ~Disk() {
    std::error_code ignored;
    std::filesystem::remove_all(directory_, ignored);
  }

  const std::string& directory() const { return directory_; }
  std::string path() const { return directory_ + "/history.db"; }

  ManualClock clock;

 private:
  std::string directory_ = std::filesystem::temp_directory_path() / "gyre-sqlite-XXXXXX";
};

class SqliteTestEngine final : public TestEngine {
 public:
  explicit SqliteTestEngine(std::shared_ptr<Disk> disk = std::make_shared<Disk>())
      : disk_{std::move(disk)} {}

  void start(BrokerListener& listener) override {
    broker().start(listener);
    outcome_of<Done>([&](const auto& done) { engine_->open(done); });
  }

  Broker& broker() override { return *engine_->parts().broker; }
  PresenceStore& presence() override { return presence_; }
  MapStore& maps() override { return *engine_->parts().maps; }
  void expire_keys() override {
    while (memory_maps_.expire()) continue;
  }

  void advance_time(std::chrono::seconds time) override {
    disk_->clock.advance(time);
    // If its thread was busy just then, the engine mistakes the jump in time for a stalled disk.
    outcome_of<Done>([&](const auto& done) { engine_->drain(done); });
  }

  // With no calls, only a sweep commits.
  void await_expiry(std::string_view /*channel*/, std::chrono::seconds ttl) override {
    const std::uint64_t commits = engine_->counts().commits;
    advance_time(ttl);
    wait_until("a sweep", [&] {
      advance_time({});
      return engine_->counts().commits > commits;
    });
  }

  SqliteEngine& sqlite() { return *engine_; }

 private:
  std::shared_ptr<Disk> disk_;
  MemoryBroker memory_{disk_->clock};
  MemoryMapStore memory_maps_{disk_->clock, memory_};
  std::unique_ptr<SqliteEngine> engine_ =
      make_sqlite_engine({disk_->path()}, disk_->clock, memory_, memory_maps_);
  MemoryPresence presence_;
};

}  // namespace gyre::testing
