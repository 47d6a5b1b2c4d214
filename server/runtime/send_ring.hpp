#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "writer/writer.hpp"

struct io_uring;

namespace gyre {

/// Makes the sends of many writers in one system call, through io_uring. None of them waits in the
/// kernel: a full socket refuses its bytes as it would a plain send.
///
/// Threads: one. Ownership: borrows each writer from add() until it has been told the outcome.
class SendRing {
 public:
  /// Null where the kernel is too old, or it or a container forbids io_uring.
  static std::unique_ptr<SendRing> open();
  ~SendRing();

  /// Does the writer's poll, but for a send that may wait for submit(). False, with nothing done,
  /// if it needs a poll of its own; submit() must come first.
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
