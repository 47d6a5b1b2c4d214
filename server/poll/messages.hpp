#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/sections/channel.hpp"
#include "util/utf8.hpp"

// What passes between a shared poll's home loop and the loops of its subscribers.

namespace gyre {

class Delivery;
class Proxy;

inline constexpr std::size_t kMaxPollKeyBytes = 1024;
inline constexpr std::size_t kMaxPollEpochBytes = 1024;
inline constexpr const char* kPollKeyRule = "a key must be 1 to 1,024 bytes of UTF-8, with no NUL";

/// A NUL separates the keys in a signature, so one within a key would make two lists look alike.
inline bool is_poll_key(std::string_view key) {
  return !key.empty() && key.size() <= kMaxPollKeyBytes &&
         key.find('\0') == std::string_view::npos && is_utf8(key);
}

/// How a channel is polled. A subscriber's loop provides it, because the home loop may not yet have
/// seen the reload that added the namespace.
struct PollSettings {
  std::shared_ptr<const config::ChannelOptions> options;
  Proxy* proxy = nullptr;  ///< Proxies live as long as the node.
};

/// Versions can be compared only within one epoch.
struct PollEpoch {
  std::string name;
  std::uint64_t number = 1;  ///< Rises with each change, even one back to an earlier name.
};

/// What one loop tells the home loop of a key.
struct KeyReport {
  std::string key;
  bool is_tracked = false;
  /// The lowest version at which a client has tracked it since the last report, if any has.
  std::optional<std::uint64_t> lowest_version;
};

/// A key's new value or its removal. All loops share the deliveries, and so their encodings.
struct KeyUpdate {
  std::shared_ptr<const Delivery> whole;
  std::shared_ptr<const Delivery> delta;  ///< May be null. It is for a client at `base_version`.
  std::uint64_t base_version = 0;
};

/// What the home loop tells one loop. A change of epoch comes as a batch without updates.
struct UpdateBatch {
  PollEpoch epoch;
  std::vector<KeyUpdate> updates;
};

}  // namespace gyre
