#pragma once

#include <utility>
#include <variant>

namespace gyre {

/// The value of an operation that yields nothing but its success.
struct Done {};

/// A value, or the error that took its place: the part of C++23's std::expected that Gyre uses.
/// Both convert implicitly, so a function returns either as it is.
template <class T, class E>
class [[nodiscard]] Expected {
 public:
  Expected(T value) : state_{std::in_place_index<0>, std::move(value)} {}
  Expected(E error) : state_{std::in_place_index<1>, std::move(error)} {}

  bool has_value() const noexcept { return state_.index() == 0; }
  explicit operator bool() const noexcept { return has_value(); }

  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

  E& error() { return std::get<1>(state_); }
  const E& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, E> state_;
};

}  // namespace gyre
