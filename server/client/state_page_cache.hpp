#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include "proto/codec.hpp"
#include "server/client/reply_size.hpp"
#include "server/runtime/loop.hpp"
#include "writer/packet.hpp"

namespace gyre {

/// Encodes pages of maps for the clients of one loop. When a crowd loads a map that is in memory,
/// its clients are given the same entries, and each page of them is encoded only once. An entry
/// never changes, so a page with the same pointers has the same bytes.
///
/// Threads: that loop's. Ownership: borrows the loop.
class StatePageCache {
 public:
  /// The cache is emptied this long after its first page, or once its pages have this many bytes.
  static constexpr std::chrono::seconds kMaxAge{1};
  static constexpr std::size_t kMaxBytes = std::size_t{2} << 20;

  explicit StatePageCache(Loop& loop) : loop_{loop} {}

  /// The reply with `page`, whose `state` is not empty. It is empty if the format cannot carry one
  /// of the payloads.
  Packet reply(proto::Format format, std::uint32_t id, proto::SubscribeResult page);

 private:
  struct Page {
    Publications entries;
    Packet encoded;
  };

  Packet encode(proto::Format format, Publications entries);
  void clear();

  Loop& loop_;
  std::map<std::pair<proto::Format, const proto::Publication*>, Page> by_first_entry_;
  std::size_t bytes_ = 0;
  Timer expiry_{Waker::to<&StatePageCache::clear>(*this)};
};

}  // namespace gyre
