#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <memory>
#include <vector>

#include "server/runtime/loop.hpp"

namespace gyre {

/// An immutable value that all loops read, and that a reload replaces as a whole. Each loop has its
/// own shared_ptr with its own count, so no reader takes a lock or writes to a shared cache line.
/// An old value is destroyed, on any thread, once every loop has replaced it and nothing holds it.
///
/// Threads: the loop that a call concerns (asserted).
template <class T>
class Reloadable {
 public:
  Reloadable(LoopGroup& loops, const std::shared_ptr<const T>& first) {
    for (const Loop& loop : loops) locals_.push_back({&loop, with_own_count(first)});
  }

  /// The reference is valid until the caller returns to the loop or suspends.
  const T& of(const Loop& loop) const { return *local(loop); }

  /// Like of(), for a caller that does not know which loop it is on.
  const T& current() const {
    // A server's thread runs one loop for life, and so searches once. A test's may run many.
    static thread_local std::size_t index = 0;
    if (index >= locals_.size() || !locals_[index].loop->is_current()) {
      const auto found = std::ranges::find_if(locals_, &Loop::is_current, &Local::loop);
      assert(found != locals_.end());
      index = found->loop->index();
    }
    return *locals_[index].value;
  }

  /// Keeps the value alive, for a coroutine that needs it after a wait.
  std::shared_ptr<const T> hold(const Loop& loop) const { return local(loop); }

  /// Call it from a task of its own, so that no reference from of() is in use.
  void replace(const Loop& loop, const std::shared_ptr<const T>& next) {
    assert(loop.is_current());
    locals_[loop.index()].value = with_own_count(next);
  }

 private:
  struct Local {
    const Loop* loop;
    std::shared_ptr<const T> value;
  };

  static std::shared_ptr<const T> with_own_count(const std::shared_ptr<const T>& value) {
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
