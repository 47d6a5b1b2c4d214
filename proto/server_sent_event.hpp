#pragma once

#include <string>
#include <string_view>

#include "proto/messages.hpp"

// The text of server-sent events, as the HTML standard defines it.

namespace gyre::proto {

/// The tag that names a publication's event.
inline constexpr std::string_view kEventTag = "$event";

/// Whether it has the tag `$final`, which ends its channel for a plain event stream.
bool is_final(const Publication& publication);

inline constexpr std::string_view kEventIdField = "id: ";

/// A comment, which keeps a connection alive and is not an event.
inline constexpr std::string_view kEventStreamPing = ":\n\n";

struct ServerSentEvent {
  std::string_view name;  ///< Empty for a `message`.
  std::string_view data;
  std::string_view id;  ///< May be empty. It has no line break.
};

/// Whether a client reads `payload` from an event with its meaning unchanged. It must be UTF-8, and
/// a carriage return arrives as a line feed, which only JSON can ignore.
bool fits_in_event(std::string_view payload);

/// No text in the name or the data can start another field. The id comes last, where
/// split_last_id() finds it without reading the data.
void append_event(const ServerSentEvent& event, std::string& out);

struct EventParts {
  std::string_view fields;  ///< All lines before the id, with their line feeds.
  std::string_view id;      ///< Empty if there is none.
};

/// `events` is the result of one or more calls of append_event(). The id is that of the last.
EventParts split_last_id(std::string_view events);

/// Removes the first of `events`, and returns it with the empty line that ends it.
std::string_view take_event(std::string_view& events);

}  // namespace gyre::proto
