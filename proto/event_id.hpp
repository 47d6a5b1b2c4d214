#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "proto/messages.hpp"

// The id of a server-sent event, from which a client resumes. It has one entry for each channel,
// with `~` between them, and needs no escaping in a header or a URL:
//
//     1 rcEFf7B1 . 5f0c81d7a2be . 17 cemQ        (without the spaces)
//
// These are the format's version; a hash of the channel's name; `f` if the channel has had its
// final publication, else a dot; the epoch; the offset; and a checksum of all that precedes it.

namespace gyre::proto {

/// With its header's name, this stays below the 8 KiB that proxies commonly allow.
inline constexpr std::size_t kMaxEventIdBytes = 7'680;
inline constexpr std::string_view kEventIdSeparator = "~";

// The ids of the last event of a stream that must not be resumed.
inline constexpr std::string_view kEndEventId = "1end";        ///< It is complete.
inline constexpr std::string_view kClosedEventId = "1closed";  ///< The server has cut it short.

/// Stands for the position of a client whose id does not say where it is. No stream continues it.
inline const StreamPosition kUnknownPosition{std::numeric_limits<std::uint64_t>::max(), "unknown"};

struct EventIdEntry {
  std::string key;          ///< Identifies the channel: see event_id_key().
  StreamPosition position;  ///< Its epoch is empty if the channel has no position.
  bool is_final = false;

  bool operator==(const EventIdEntry&) const = default;
};

/// The version and the hash with which a channel's entry starts.
std::string event_id_key(std::string_view channel);

std::string format_entry(const EventIdEntry& entry);
/// Returns nothing if the text is damaged, or of another version.
std::optional<EventIdEntry> parse_entry(std::string_view text);

// These two read the result of format_entry() without checking it.

inline constexpr std::size_t kEventIdKeyBytes = 9;
inline std::string_view key_of_entry(std::string_view text) {
  return text.substr(0, kEventIdKeyBytes);
}
inline bool is_final_entry(std::string_view text) { return text[kEventIdKeyBytes] == 'f'; }

}  // namespace gyre::proto
