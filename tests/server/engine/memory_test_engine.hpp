#pragma once

#include "server/engine/memory/broker.hpp"
#include "server/engine/memory/presence.hpp"
#include "tests/server/engine/engine_fixture.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {

/// Calls expire() only in await_expiry(): no publication or key may outlive its time for lack of
/// it.
class MemoryTestEngine final : public TestEngine {
 public:
  MemoryBroker& broker() override { return broker_; }
  MemoryPresence& presence() override { return presence_; }
  void let_pass(std::chrono::seconds time) override { clock_.advance(time); }

  void await_expiry(std::string_view /*channel*/, std::chrono::seconds ttl) override {
    let_pass(ttl);
    while (broker_.expire()) continue;
  }

 private:
  ManualClock clock_;
  MemoryBroker broker_{clock_};
  MemoryPresence presence_;
};

}  // namespace gyre::testing
