#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <string_view>

#include "bench/load/clock.hpp"

namespace gyre::load {

/// Tells on standard error how far the run is: on a terminal in one line that it rewrites and
/// finally wipes, elsewhere in a line at the start of each phase and every few seconds.
class Progress {
 public:
  explicit Progress(bool enabled) : enabled_{enabled} {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (enabled_ && terminal_) std::fputs("\r\033[K", stderr);
  }

  bool wants(std::string_view phase, Time now) const {
    return enabled_ && (terminal_ || phase != phase_ || now - shown_ >= std::chrono::seconds{5});
  }

  void show(std::string_view phase, const std::string& detail, Time now) {
    phase_ = phase;
    shown_ = now;
    // On a terminal, with wrapping off: a narrow one cuts the line.
    std::fprintf(stderr, terminal_ ? "\r\033[?7l%s: %s\033[K\033[?7h" : "%s: %s\n", phase_.c_str(),
                 detail.c_str());
  }

 private:
  bool enabled_;
  bool terminal_ = isatty(STDERR_FILENO) == 1;
  std::string phase_;
  Time shown_;
};

}  // namespace gyre::load
