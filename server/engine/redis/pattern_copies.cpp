#include "server/engine/redis/pattern_copies.hpp"

#include <algorithm>
#include <string>

#include "server/engine/event_codec.hpp"
#include "util/strings.hpp"

namespace gyre::redis {

// One node may follow every prefix, so the copies together must stay within
// Router::kMaxRequestBytes. The longest patterns get an empty message in place of theirs.
static_assert(kMaxPatternBytes == 255 && Router::kMaxRequestBytes == 24 << 20);
constexpr std::string_view kFindPatterns = R"lua(
local function find_patterns(channel, pattern_topics, interest_topics)
  if not channel then return end
  local topics, followed = {}, {}
  for length = 0, math.min(#channel, 254) do
    topics[length + 1] = interest_topics .. string.sub(channel, 1, length)
  end
  local counts = redis.pcall('PUBSUB', 'NUMSUB', unpack(topics))
  if counts.err then error('allow_wildcards needs PUBSUB NUMSUB in scripts: ' .. counts.err, 0) end
  for i = 1, #topics do
    if counts[2 * i] > 0 then
      followed[#followed + 1] = pattern_topics .. string.sub(channel, 1, i - 1)
    end
  end
  if #followed == 0 then return end

  return function(event, sent)
    local copy, bytes = #channel .. ':' .. channel .. event, 0
    for _, topic in ipairs(followed) do
      if sent + bytes + #copy > 24 * 2^20 then copy = '' end
      redis.call('PUBLISH', topic, copy)
      bytes = bytes + #topic + #copy
    end
    return bytes
  end
end
)lua";

// A copy with its topic is no larger than the request.
void add_pattern_arguments(Request& request, const Names& names, std::string_view channel) {
  request.arguments.add({channel, names.pattern_topic("*"), names.interest_topic("*")});
  const std::size_t prefixes = std::min(channel.size() + 1, kMaxPatternBytes);
  request.reaches_patterns = true;
  request.max_extra_bytes =
      std::min(prefixes * request.arguments.bytes().size(), Router::kMaxRequestBytes);
}

std::optional<ChannelEvent> decode_pattern_copy(std::string_view pattern, std::string_view bytes) {
  if (bytes.empty()) {
    return ChannelEvent{.kind = ChannelEvent::Kind::gap, .pattern = std::string{pattern}};
  }
  const auto channel_size = parse_integer<std::size_t>(take_until(":", bytes));
  if (!channel_size || *channel_size > bytes.size()) return std::nullopt;
  const std::string_view channel = bytes.substr(0, *channel_size);
  if (!channel.starts_with(prefix_of(pattern))) return std::nullopt;

  std::optional<ChannelEvent> event =
      decode_event(std::string{channel}, bytes.substr(*channel_size));
  if (!event || !event->publication) return std::nullopt;
  event->pattern = pattern;
  return event;
}

}  // namespace gyre::redis
