#pragma once

#include <string_view>

#include "proto/messages.hpp"

namespace gyre {

/// Hears of each connection that has been accepted, of its subscriptions, and of the end of each,
/// in that order. A subscription that takes the place of another is the same one.
///
/// Threads: called on every loop at once. It must not block, nor call the session.
class SessionObserver {
 public:
  struct Who {
    std::string_view user;
    std::string_view client;
  };

  virtual void on_connect(Who who) = 0;
  virtual void on_subscribe(Who who, std::string_view channel) = 0;
  virtual void on_unsubscribe(Who who, std::string_view channel) = 0;
  virtual void on_disconnect(Who who, const proto::Disconnect& why) = 0;

 protected:
  ~SessionObserver() = default;
};

}  // namespace gyre
