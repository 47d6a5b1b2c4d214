#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/hub/channel_service.hpp"
#include "server/runtime/timer_wheel.hpp"

namespace gyre {

class Client;

/// Keeps one subscription's entries in the presence maps of its channel: one for the connection and
/// one for its user. Destroying it removes the connection's. The user's is left to expire, since
/// the user may have other connections.
///
/// Threads: the client's loop. Ownership: a Subscription's.
class MapPresence {
 public:
  /// The names of the channel's presence maps. Most channels have none.
  static std::vector<std::string> maps_of(ChannelRef channel);

  MapPresence(Client& client, ChannelRef channel, const proto::ClientInfo& info);
  ~MapPresence();

 private:
  struct Entry {
    std::string map;
    std::shared_ptr<const config::ChannelOptions> options;
    proto::Publication publication;
  };

  void renew();

  Client& client_;
  std::vector<Entry> entries_;
  Timer renewal_{Waker::to<&MapPresence::renew>(*this)};
};

}  // namespace gyre
