#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "proto/codec.hpp"
#include "server/session/failure.hpp"
#include "server/session/history_reads.hpp"
#include "writer/packet.hpp"

namespace gyre {

struct Settings;

/// Makes the replies to `presence` for the clients of one loop. A channel has one read at a time.
/// All who asked before that read began share it, and share one encoding for each format. Those who
/// ask later wait for the next, so nobody gets a list that is older than their request.
///
/// Threads: that loop's. Ownership: borrows its arguments.
class PresenceReplies {
 public:
  /// A large encoding is kept for so long. If the next read finds the same, it is used again, so
  /// that clients who ask one after another and read slowly also share one copy.
  static constexpr std::chrono::seconds kKeepTime{1};

  PresenceReplies(Loop& loop, const ChannelService& channels, HistoryReads& reads);
  ~PresenceReplies();

  /// Ends in a slice for Work::query. The settings give the limit on the reply's size.
  Async<Expected<Packet, Failure>> reply(std::string_view channel, proto::Format format,
                                         std::uint32_t id,
                                         std::shared_ptr<const Settings> settings);

 private:
  struct Round;
  class Reader;

  Loop& loop_;
  const ChannelService& channels_;
  HistoryReads& reads_;
  std::map<std::string, std::unique_ptr<Reader>, std::less<>> readers_;  // By channel.
};

}  // namespace gyre
