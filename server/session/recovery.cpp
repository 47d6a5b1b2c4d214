#include "server/session/recovery.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "proto/filter.hpp"

namespace gyre {

HistoryQuery Recovery::query() const {
  if (mode == config::RecoveryMode::stream) return {.limit = limit, .since = since};
  return {.limit = filter != nullptr ? limit : 1, .reverse = true};
}

std::optional<Publications> Recovery::missed(const HistoryPage& page) const {
  const auto& [top, read] = page;
  const auto wanted = [this](const SharedPublication& publication) {
    return filter == nullptr || proto::matches(*filter, publication->tags);
  };

  if (mode == config::RecoveryMode::cache) {
    if (since.offset > 0 && since == top) return Publications{};
    const auto newest = std::ranges::find_if(read, wanted);
    if (newest == read.end()) return std::nullopt;
    return Publications{*newest};
  }

  if (!since.epoch.empty() && since.epoch != top.epoch) return std::nullopt;
  if (since.offset > top.offset || read.size() != top.offset - since.offset) return std::nullopt;
  Publications publications;
  std::ranges::copy_if(read, std::back_inserter(publications), wanted);
  return publications;
}

std::size_t max_quoted_bytes(std::string_view text) {
  constexpr std::size_t kEscapeBytes = 6;
  const auto escaped = static_cast<std::size_t>(std::ranges::count_if(text, [](unsigned char c) {
    return c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&';
  }));
  return text.size() + (kEscapeBytes - 1) * escaped + 4;  // Quotes and a separator, or a length.
}

std::size_t max_encoded_bytes(const Publications& publications) {
  constexpr std::size_t kKeysBytes = 56;    // With the offset; or those of the publisher's info.
  constexpr std::size_t kNumberBytes = 32;  // Another key, and a number or an epoch.
  std::size_t bytes = 0;
  for (const SharedPublication& one : publications) {
    bytes += kKeysBytes + one->data.size();
    if (one->version != 0) bytes += kNumberBytes;
    if (!one->epoch.empty()) bytes += kNumberBytes + one->epoch.size();
    if (!one->channel.empty()) bytes += kNumberBytes + max_quoted_bytes(one->channel);
    if (!one->tags.empty()) bytes += kNumberBytes;
    for (const auto& [key, value] : one->tags) {
      bytes += max_quoted_bytes(key) + max_quoted_bytes(value);
    }
    if (const auto& info = one->info) {
      bytes += kKeysBytes + max_quoted_bytes(info->user) + max_quoted_bytes(info->client) +
               info->conn_info.size() + info->chan_info.size();
    }
  }
  return bytes;
}

bool chain_deltas(Dialect dialect, Publications& publications) {
  SharedPublication base;
  for (SharedPublication& publication : publications) {
    const auto delta = base ? useful_delta(base->data, publication->data) : std::nullopt;
    base = std::exchange(publication, for_delta_subscriber(dialect, *publication, delta));
    if (!publication) return false;
  }
  return true;
}

}  // namespace gyre
