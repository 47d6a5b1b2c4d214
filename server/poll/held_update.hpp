#pragma once

#include <cstddef>
#include <memory>

#include "server/hub/delivery.hpp"
#include "server/poll/memory_use.hpp"
#include "server/poll/messages.hpp"

namespace gyre {

/// An update that waits for clients whose sockets are refusing bytes. It counts against `memory`
/// for as long as it lives.
///
/// Threads: one. Ownership: shared by the trackers that wait for it. Borrows `memory`.
class HeldUpdate {
 public:
  HeldUpdate(const KeyUpdate& update, MemoryUse& memory) : update_{update}, memory_{memory} {
    memory_.add(bytes_of(update_));
  }
  HeldUpdate(const HeldUpdate&) = delete;
  HeldUpdate& operator=(const HeldUpdate&) = delete;
  ~HeldUpdate() { memory_.remove(bytes_of(update_)); }

  /// Roughly the memory that it takes, with one encoding.
  static std::size_t bytes_of(const KeyUpdate& update) {
    return 2 * (update.whole->bytes + (update.delta ? update.delta->bytes : 0));
  }

  const KeyUpdate& update() const { return update_; }

 private:
  const KeyUpdate update_;
  MemoryUse& memory_;
};

/// An update on its way to the trackers of one loop. It lets them share one HeldUpdate.
///
/// Threads: one. Ownership: borrows its arguments.
class OfferedUpdate {
 public:
  OfferedUpdate(const KeyUpdate& update, MemoryUse& memory) : update_{update}, memory_{memory} {}

  const KeyUpdate& update() const { return update_; }

  /// Returns null if the memory has no room for it.
  std::shared_ptr<const HeldUpdate> hold() {
    if (!held_ && memory_.has_room(HeldUpdate::bytes_of(update_)))
      held_ = std::make_shared<HeldUpdate>(update_, memory_);
    return held_;
  }

 private:
  const KeyUpdate& update_;
  MemoryUse& memory_;
  std::shared_ptr<const HeldUpdate> held_;
};

}  // namespace gyre
