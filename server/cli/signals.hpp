#pragma once

namespace gyre {

/// The process's signals, as events for its main thread to wait for.
///
/// Threads: make it before any thread that does not block them all; only wake() is for others.
class Signals {
 public:
  enum class Event {
    stop,    ///< SIGTERM or SIGINT.
    reload,  ///< SIGHUP.
    woken,
  };

  /// From now on none of the three ends the process, and nor does SIGPIPE.
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  Event wait() const;
  void wake() const;

 private:
  int signals_;
  int wakes_;
};

}  // namespace gyre
