#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

namespace gyre::proto {

/// A string or a map that is not duplicated when it is copied. This is how the publications of a
/// broadcast share one payload. An empty one allocates nothing.
///
/// Threads: like any value. Its copies may be used by different threads.
template <class T>
class Shared {
 public:
  Shared() = default;

  template <std::convertible_to<T> From>
  Shared(From&& from) {  // NOLINT(*-explicit-*): it stands in for a T.
    T value = std::forward<From>(from);
    if (!value.empty()) block_ = std::make_shared<Block>(std::move(value));
  }
  Shared(std::initializer_list<typename T::value_type> items) : Shared(T(items)) {}

  const T& operator*() const { return block_ ? block_->value : kEmpty; }
  const T* operator->() const { return &**this; }

  /// The value, to be changed without affecting any copy.
  T& edit() {
    if (block_.use_count() != 1) block_ = std::make_shared<Block>(**this);
    return block_->value;
  }

  /// For a store that counts each value's memory once. These register and unregister one stored
  /// copy, and return whether it is the first or the last. An empty value is neither.
  bool add_stored_copy() const { return block_ && block_->stored_copies++ == 0; }
  bool remove_stored_copy() const { return block_ && --block_->stored_copies == 0; }

  friend bool operator==(const Shared& one, const Shared& other) { return *one == *other; }

 private:
  struct Block {
    explicit Block(T content) : value{std::move(content)} {}

    T value;
    std::atomic<std::size_t> stored_copies = 0;
  };

  static inline const T kEmpty{};

  std::shared_ptr<Block> block_;
};

}  // namespace gyre::proto
