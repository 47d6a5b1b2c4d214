#pragma once

#include <memory>

namespace gyre {

/// A T that takes only a pointer's memory until it is first edited. It is for members that most
/// connections, subscriptions or channels leave at their defaults.
template <class T>
class Lazy {
 public:
  /// Whether it has been edited.
  explicit operator bool() const { return value_ != nullptr; }

  const T& get() const {
    static const T unedited{};
    return value_ ? *value_ : unedited;
  }

  T& edit() {
    if (!value_) value_ = std::make_unique<T>();
    return *value_;
  }

 private:
  std::unique_ptr<T> value_;
};

}  // namespace gyre
