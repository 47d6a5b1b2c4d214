#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "server/runtime/loop.hpp"

namespace gyre {

/// A constant that all loops read, and that is now and then replaced as a whole. Each loop has its
/// own reference, with its own count, so no reader takes a lock or writes to a shared cache line.
/// A value is destroyed, on any thread, once it has been replaced everywhere and nothing holds it.
///
/// Threads: the loop that a call concerns (asserted).
template <class T>
class Replaceable {
 public:
  Replaceable(LoopGroup& loops, const std::shared_ptr<const T>& first) {
    while (locals_.size() < loops.size()) {
      locals_.push_back({&loops[locals_.size()], counted_apart(first)});
    }
  }

  /// Good until the caller returns to the loop, or suspends.
  const T& of(const Loop& loop) const { return *local(loop); }

  /// The same, for a caller that does not know which loop it is on.
  const T& here() const {
    // A server's thread runs one loop for life, and so searches once. A test's may run many.
    static thread_local std::size_t index = 0;
    if (index >= locals_.size() || !locals_[index].loop->is_current()) {
      const auto found = std::ranges::find_if(locals_, &Loop::is_current, &Local::loop);
      assert(found != locals_.end());
      index = found->loop->index();
    }
    return *locals_[index].value;
  }

  /// For a coroutine that needs the value after it has waited.
  std::shared_ptr<const T> hold(const Loop& loop) const { return local(loop); }

  /// From a task of its own, so that nobody is using what of() gave.
  void replace(const Loop& loop, const std::shared_ptr<const T>& next) {
    assert(loop.is_current());
    locals_[loop.index()].value = counted_apart(next);
  }

 private:
  struct Local {
    const Loop* loop;
    std::shared_ptr<const T> value;
  };

  static std::shared_ptr<const T> counted_apart(const std::shared_ptr<const T>& value) {
    struct alignas(64) Share {
      std::shared_ptr<const T> value;
    };
    return {std::make_shared<Share>(Share{value}), value.get()};
  }

  const std::shared_ptr<const T>& local(const Loop& loop) const {
    assert(loop.is_current());
    return locals_[loop.index()].value;
  }

  std::vector<Local> locals_;
};

}  // namespace gyre
