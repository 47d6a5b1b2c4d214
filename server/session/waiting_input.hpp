#pragma once

#include <string>
#include <string_view>

#include "server/runtime/timer_wheel.hpp"

namespace gyre {

/// The commands of one message that have yet to run. They are copied once.
struct WaitingInput {
  WaitingInput(std::string_view commands, Waker on_turn) : bytes{commands}, job{on_turn} {}

  const std::string bytes;
  std::string_view rest = bytes;
  Timer job;  ///< Pending while they wait in the queue for Work::input.
};

}  // namespace gyre
