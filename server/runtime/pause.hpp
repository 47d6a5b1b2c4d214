#pragma once

#include "server/runtime/async.hpp"

namespace gyre {

/// Ends after `delay`, and after all that is then in the loop's mailbox.
inline Async<> pause_for(Loop& loop, Duration delay) {
  struct Bell {
    void ring() { home.post(answer.resumer()); }

    Loop& home;
    Answer<Done> answer{home};
  };
  Bell bell{loop};
  Timer timer{Waker::to<&Bell::ring>(bell)};
  loop.schedule(timer, delay);
  co_return co_await bell.answer;
}

}  // namespace gyre
