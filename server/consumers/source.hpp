#pragma once

#include <string>

#include "server/runtime/async.hpp"

namespace gyre::consumers {

/// Why a source cannot be read. It is logged, so it holds no password and no connection string.
struct SourceError {
  std::string message;
};

template <class T = Done>
using SourceResult = Expected<T, SourceError>;

/// A table or a queue. It reads messages, has its Consumer run them, and acknowledges them.
///
/// Threads: the consumer's loop, which it must never block. Ownership: borrows the Consumer. It is
/// destroyed after the loops have stopped, and stop() may not have been called.
class Source {
 public:
  virtual ~Source() = default;

  /// Contacts the source within a deadline, and takes no message yet. A failure stops the start.
  virtual Async<SourceResult<>> open() = 0;

  /// Begins to take messages. From here on every failure is retried.
  virtual void start() = 0;

  /// Takes no more messages and retries none. It finishes and acknowledges those under way. It is
  /// called only after start().
  virtual Async<> stop() = 0;
};

}  // namespace gyre::consumers
