#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "writer/writer.hpp"

struct io_uring;

namespace gyre {

/// Performs the sends of many writers in one system call, through io_uring. No send waits in the
/// kernel: a full socket refuses its bytes, as it does for a plain non-blocking send.
///
/// Threads: one. Ownership: borrows each writer from add() until submit() has given it the result.
class SendRing {
 public:
  /// Null if the kernel is too old, or if it or a container forbids io_uring.
  static std::unique_ptr<SendRing> open();
  ~SendRing();

  /// Polls the writer, except that its send may be put off until submit(). Returns false, having
  /// done nothing, if the writer needs a plain poll. Call submit() before that poll.
  bool add(Writer& writer);

  /// Sends, and tells each writer how it went.
  void submit();
  /// Whether sends are waiting for submit().
  bool has_pending() const { return !sends_.empty(); }

 private:
  struct Send {
    Writer* writer;
    int descriptor;
    std::size_t start, size;
  };

  explicit SendRing(std::unique_ptr<io_uring> ring);

  std::string_view bytes_of(const Send& send) const { return {&bytes_[send.start], send.size}; }
  std::size_t submit_to_ring();

  std::unique_ptr<io_uring> ring_;
  std::vector<Send> sends_;
  std::string bytes_;
};

}  // namespace gyre
