#pragma once

#include <cassert>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

namespace gyre {

/// A circular buffer of fixed capacity: the storage under Queue and Channel. It has no lock and
/// never resizes by itself, so that its owner decides where memory is taken and given back.
template <class T>
class Ring {
  static_assert(std::is_nothrow_move_constructible_v<T>, "resizing must not fail halfway");

 public:
  Ring() = default;
  explicit Ring(std::size_t capacity)
      : slots_{std::allocator<T>{}.allocate(capacity)}, capacity_{capacity} {}

  Ring(Ring&& other) noexcept { swap(other); }
  Ring& operator=(Ring&& other) noexcept {
    Ring{std::move(other)}.swap(*this);
    return *this;
  }

  ~Ring() {
    for (std::size_t i = 0; i < size_; ++i) std::destroy_at(slot(i));
    if (slots_ != nullptr) std::allocator<T>{}.deallocate(slots_, capacity_);
  }

  bool empty() const noexcept { return size_ == 0; }
  std::size_t size() const noexcept { return size_; }
  std::size_t capacity() const noexcept { return capacity_; }

  const void* storage() const noexcept { return slots_; }

  void push(T&& item) noexcept {
    assert(size_ < capacity_);
    std::construct_at(slot(size_), std::move(item));
    ++size_;
  }

  T pop() noexcept {
    assert(size_ > 0);
    T item = std::move(slots_[head_]);
    std::destroy_at(slots_ + head_);
    head_ = head_ + 1 == capacity_ ? 0 : head_ + 1;
    --size_;
    return item;
  }

  /// Moves the items into new storage and returns the old, empty, for the caller to free once it
  /// holds no lock. Nothing changes if the allocation throws.
  [[nodiscard]] Ring resize(std::size_t capacity) {
    assert(capacity >= size_);
    Ring other{capacity};
    while (!empty()) other.push(pop());
    swap(other);
    return other;
  }

  void swap(Ring& other) noexcept {
    std::swap(slots_, other.slots_);
    std::swap(capacity_, other.capacity_);
    std::swap(head_, other.head_);
    std::swap(size_, other.size_);
  }

 private:
  T* slot(std::size_t index) const noexcept {
    const std::size_t at = head_ + index;
    return slots_ + (at < capacity_ ? at : at - capacity_);
  }

  T* slots_ = nullptr;
  std::size_t capacity_ = 0;
  std::size_t head_ = 0;
  std::size_t size_ = 0;
};

}  // namespace gyre
