#pragma once

#include <memory>
#include <utility>

namespace gyre {

/// A member that makes its owner's callbacks do nothing once the owner is gone. For Asio, which
/// calls a handler even after its operation was cancelled.
///
/// Threads: one.
class Lifeline {
 public:
  Lifeline() = default;
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;

  template <class Callback>
  auto guard(Callback callback) const {
    return [alive = std::weak_ptr{token_}, call = std::move(callback)](auto&&... arguments) {
      if (!alive.expired()) call(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

}  // namespace gyre
