#pragma once

#include <string_view>

#include "proto/messages.hpp"

namespace gyre {

/// Is told when a client connects, subscribes, unsubscribes and disconnects, in that order. A
/// subscription that replaces another to the same channel is not reported.
///
/// Threads: called on every loop at once. It must not block, nor call back into the client.
class ClientObserver {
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
  ~ClientObserver() = default;
};

}  // namespace gyre
