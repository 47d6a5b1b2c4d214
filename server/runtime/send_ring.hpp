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
/// Threads: one. Ownership: borrows each writer from add() until submit() has returned.
class SendRing {
 public:
  /// Null if the kernel is too old, or if it or a container forbids io_uring.
  static std::unique_ptr<SendRing> open();
  ~SendRing();

  /// Polls the writer, except that its send may be put off until submit(). Returns false, having
  /// done nothing, if the writer needs a plain poll. Call submit() before that poll.
  bool add(Writer& writer);

  /// Sends, and has each writer write whatever its socket has not taken.
  void submit();
  /// Whether sends are waiting for submit().
  bool has_pending() const { return !sends_.empty(); }

 private:
  // A part of `bytes_`.
  struct Range {
    std::size_t start, size;
  };
  struct Send {
    Writer* writer;
    int descriptor;
    Range gathered;
    Range offered = gathered;  // What the socket gets. With TLS it is the ciphertext.
    std::size_t sent = 0;
  };

  explicit SendRing(std::unique_ptr<io_uring> ring);

  std::string_view bytes_in(Range range) const { return {&bytes_[range.start], range.size}; }
  void encrypt();
  void submit_to_ring();

  std::unique_ptr<io_uring> ring_;
  std::vector<Send> sends_;
  std::string bytes_;
};

}  // namespace gyre
