#pragma once

#include "server/engine/memory_broker.hpp"
#include "server/engine/memory_presence.hpp"
#include "tests/server/engine/engine_fixture.hpp"
#include "tests/support/manual_clock.hpp"

namespace gyre::testing {

/// Never calls expire() by itself: nothing a caller sees may depend on it.
class MemoryTestEngine final : public TestEngine {
 public:
  MemoryBroker& broker() override { return broker_; }
  MemoryPresence& presence() override { return presence_; }
  void let_pass(std::chrono::seconds time) override { clock_.advance(time); }

 private:
  ManualClock clock_;
  MemoryBroker broker_{clock_};
  MemoryPresence presence_;
};

}  // namespace gyre::testing
