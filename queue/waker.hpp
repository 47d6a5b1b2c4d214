#pragma once

namespace gyre {

/// A call to make when there is work: a function and the object it applies to. Two words,
/// trivially copied, never allocates. It borrows the object.
class Waker {
 public:
  Waker() = default;

  /// A waker that calls `(object.*Method)()`.
  template <auto Method, class Object>
  static Waker to(Object& object) noexcept {
    return Waker{[](void* self) { (static_cast<Object*>(self)->*Method)(); }, &object};
  }

  explicit operator bool() const noexcept { return function_ != nullptr; }

  bool operator==(const Waker&) const = default;

  /// Does nothing if empty.
  void operator()() const {
    if (function_ != nullptr) function_(object_);
  }

 private:
  Waker(void (*function)(void*), void* object) noexcept : function_{function}, object_{object} {}

  void (*function_)(void*) = nullptr;
  void* object_ = nullptr;
};

}  // namespace gyre
