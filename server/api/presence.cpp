#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <boost/crc.hpp>

#include "server/api/service.hpp"
#include "server/hub/channel_service.hpp"
#include "util/base64.hpp"
#include "util/strings.hpp"

namespace gyre::api {
namespace {

constexpr std::int64_t kMaxPresenceLimit = 1000;
constexpr std::size_t kMaxCursorBytes = 256;
constexpr std::string_view kBadCursor = "cursor is not one that presence returned for this channel";

ApiResult<const config::ChannelOptions*> require_presence(Call call, std::string_view channel) {
  auto options = call.options_of(channel);
  if (!options || (*options)->presence) return options;
  return call.refuse(kNotAvailable, "the namespace lacks presence", channel);
}

// The API's cursor is "1.<checksum>:<the store's cursor>" in base64url, where 1 is the version. A
// store would take a damaged cursor, or another channel's, for a position, and skip clients.
std::string encode_cursor(std::string_view channel, std::string_view store_cursor) {
  boost::crc_32_type crc;
  crc.process_bytes(channel.data(), channel.size());
  crc.process_bytes(store_cursor.data(), store_cursor.size());
  return base64url_encode("1." + std::to_string(crc.checksum()) + ':' + std::string{store_cursor});
}

std::optional<std::string> decode_cursor(std::string_view channel, std::string_view cursor) {
  if (cursor.empty()) return "";
  if (cursor.size() > kMaxCursorBytes) return std::nullopt;
  const std::string decoded = base64url_decode(cursor).value_or("");
  std::string_view store_cursor = decoded;
  take_until(":", store_cursor);
  if (encode_cursor(channel, store_cursor) != cursor) return std::nullopt;
  return std::string{store_cursor};
}

}  // namespace

ApiResult<PresenceScan> scan_presence(Call call, std::string_view channel) {
  if (const auto options = require_presence(call, channel); !options) return options.error();
  return PresenceScan{call.node.channels, call.loop, channel};
}

Async<ApiResult<PresencePage>> presence_page(Call call, PresenceRequest request) {
  const std::string& channel = request.channel;
  if (const auto options = require_presence(call, channel); !options) co_return options.error();
  const std::int64_t limit = request.page.limit == 0 ? kMaxPresenceLimit : request.page.limit;
  if (limit < 0 || limit > kMaxPresenceLimit) {
    co_return call.bad_request("limit is not from 0 to 1000", channel);
  }
  const std::optional<std::string> cursor = decode_cursor(channel, request.page.cursor);
  if (!cursor) co_return call.bad_request(kBadCursor, channel);

  auto reading =
      call.node.channels.presence(call.loop, channel, *cursor, static_cast<std::size_t>(limit));
  EngineResult<PresencePage> page = co_await reading;
  if (!page && page.error().kind == EngineError::Kind::bad_request) {
    co_return call.bad_request(kBadCursor, channel);
  }
  if (!page) co_return call.fail(page.error(), channel);
  if (!page->next.empty()) page->next = encode_cursor(channel, page->next);
  co_return std::move(*page);
}

Async<ApiResult<PresenceStats>> presence_stats(Call call, ChannelRequest request) {
  const auto options = require_presence(call, request.channel);
  if (!options) co_return options.error();
  auto counting = call.node.channels.presence_stats(call.loop, request.channel);
  const auto stats = co_await counting;
  if (!stats) co_return call.fail(stats.error(), request.channel);
  co_return *stats;
}

}  // namespace gyre::api
