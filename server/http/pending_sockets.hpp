#pragma once

#include <cstddef>
#include <limits>
#include <list>
#include <optional>

#include "queue/waker.hpp"
#include "server/http/message.hpp"

namespace gyre {

/// The sockets of one loop that have yet to make a request that is accepted. Until it does, a
/// caller of the API looks like any other, so at the limit the oldest gives way to the newcomer.
///
/// Threads: that loop's. Ownership: outlives the places in it.
class PendingSockets {
 public:
  /// One socket's place, from its making until leave() or its end.
  class Place {
   public:
    /// `on_displaced` must end the socket, but not destroy it. The place is lost by then.
    Place(PendingSockets& line, Waker on_displaced);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place() { leave(); }

    void leave();

   private:
    PendingSockets& line_;
    Waker on_displaced_;
    std::optional<std::list<Place*>::iterator> position_;
  };

  /// At least 1. A lower one applies when the next socket comes.
  void set_limit(std::size_t limit) { limit_ = limit; }

  /// What to tell a client that client.pending_connection_limit keeps out.
  static HttpResponse refusal();

 private:
  std::list<Place*> places_;  // The oldest first.
  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace gyre
