#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "proto/codec.hpp"
#include "server/client/command_error.hpp"
#include "server/client/history_reader.hpp"
#include "writer/packet.hpp"

namespace gyre {

struct Settings;

/// Makes the replies to `presence` for the clients of one loop. A channel has one read at a time.
/// All requests made before that read began share it, and share one encoding for each format. Later
/// requests wait for the next read, so no client gets a list that is older than its request.
///
/// Threads: that loop's. Ownership: borrows its arguments.
class PresenceReader {
 public:
  /// How long a large encoding is kept. If the next read gives the same bytes it is used again, so
  /// that slow clients who ask one after another also share one copy.
  static constexpr std::chrono::seconds kCacheTime{1};

  PresenceReader(Loop& loop, const ChannelService& channels, HistoryReader& history);
  ~PresenceReader();

  /// The caller resumes in a slice for Work::query. The settings limit the size of the reply.
  Async<Expected<Packet, CommandError>> reply(std::string_view channel, proto::Format format,
                                              std::uint32_t id,
                                              std::shared_ptr<const Settings> settings);

 private:
  struct Round;
  class ChannelRounds;

  Loop& loop_;
  const ChannelService& channels_;
  HistoryReader& history_;
  std::map<std::string, std::unique_ptr<ChannelRounds>, std::less<>> rounds_;  // By channel.
};

}  // namespace gyre
