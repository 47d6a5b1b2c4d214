#pragma once

#include "server/engine/memory/broker.hpp"
#include "server/engine/memory/map_store.hpp"
#include "server/engine/memory/presence.hpp"
#include "tests/server/engine/engine_fixture.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {

/// Calls expire() only in await_expiry(), to show that expired data is never used even without it.
class MemoryTestEngine final : public TestEngine {
 public:
  MemoryBroker& broker() override { return broker_; }
  MemoryPresence& presence() override { return presence_; }
  MemoryMapStore& maps() override { return maps_; }
  void expire_keys() override {
    while (maps_.expire()) continue;
  }
  void advance_time(std::chrono::seconds time) override { clock_.advance(time); }

  void await_expiry(std::string_view /*channel*/, std::chrono::seconds ttl) override {
    advance_time(ttl);
    while (broker_.expire()) continue;
  }

 private:
  ManualClock clock_;
  MemoryBroker broker_{clock_};
  MemoryMapStore maps_{clock_, broker_};
  MemoryPresence presence_;
};

}  // namespace gyre::testing
