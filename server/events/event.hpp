#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/json_writer.hpp"
#include "server/engine/occupancy.hpp"

// The JSON of the events that the backend receives.

namespace gyre::events {

/// Borrows its strings.
struct Event {
  std::string_view id;
  std::string_view type;
  std::int64_t time_ms = 0;
  std::optional<std::string_view> user;
  std::optional<std::string_view> client;
  std::optional<std::string_view> channel;
  std::optional<std::uint32_t> code;
  std::optional<std::string_view> reason;
  std::optional<std::uint64_t> count;
  std::optional<std::int64_t> version;
};

inline constexpr std::string_view kEventsLost = "events_lost";
inline constexpr std::string_view kOverflow = "overflow";

std::string_view type_of(OccupancyEvent::Kind kind);

std::string encode(const Event& event);
std::string encode(const OccupancyEvent& change);

/// Writes the member `key`. JSON cannot hold a name that is not UTF-8, so the exact bytes of such a
/// name are also written as `b64<key>`.
void write_name(proto::JsonWriter& json, std::string_view key, std::string_view name);

/// The body of one POST.
class EventBatch {
 public:
  /// This is within the body size that web frameworks accept by default.
  static constexpr std::size_t kMaxBytes = 64 << 10;

  /// Returns false if the event does not fit. The first event always fits.
  [[nodiscard]] bool add(std::string_view event);

  std::size_t size() const { return size_; }
  const std::string& body() const { return body_; }

 private:
  std::string body_ = R"({"events":[]})";
  std::size_t size_ = 0;
};

}  // namespace gyre::events
