#pragma once

#include <memory>
#include <utility>

namespace gyre {

/// A member that turns its owner's callbacks into no-ops once the owner is destroyed. Asio needs
/// this, because it calls a handler even after the operation was cancelled.
///
/// Threads: one.
class CallbackGuard {
 public:
  CallbackGuard() = default;
  CallbackGuard(const CallbackGuard&) = delete;
  CallbackGuard& operator=(const CallbackGuard&) = delete;

  template <class Callback>
  auto wrap(Callback callback) const {
    return [alive = std::weak_ptr{token_}, call = std::move(callback)](auto&&... arguments) {
      if (!alive.expired()) call(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

}  // namespace gyre
