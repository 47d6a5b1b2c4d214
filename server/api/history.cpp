#include <algorithm>
#include <string>
#include <utility>

#include "server/api/service.hpp"
#include "server/client/reply_size.hpp"
#include "server/hub/channel_service.hpp"

namespace gyre::api {
namespace {

ApiResult<const config::ChannelOptions*> require_history(Call call, std::string_view channel) {
  auto options = call.options_of(channel);
  if (!options || (*options)->has_history()) return options;
  if (!(*options)->is_stream()) {
    const char* reason = (*options)->is_map()
                             ? "a map has no history, so use map_read_stream or map_clear"
                             : "a shared-poll channel has no history";
    return call.refuse(kNotAvailable.because(reason), reason, channel);
  }
  return call.refuse(kNotAvailable, "the namespace lacks history_size and history_ttl", channel);
}

ApiError history_too_long(Call call, std::size_t max_bytes, std::string_view channel) {
  constexpr ApiError kHistoryTooLong{106, "more history than one reply may hold", 400};
  const std::string remedy = "the limit is " + std::to_string(max_bytes) +
                             " bytes, so read it in pages, with limit and since";
  return call.refuse(kHistoryTooLong, remedy, channel).because(remedy);
}

}  // namespace

std::size_t max_history_bytes(const ApiContext& node) {
  return std::max(max_read_bytes(node.rules()), std::size_t{32} << 20);
}

Async<ApiResult<HistoryPage>> history(Call call, HistoryRequest request) {
  const auto& [channel, limit, since, reverse] = request;
  const auto options = require_history(call, channel);
  if (!options) co_return options.error();
  if (reverse && since && since->offset == 0) {
    co_return call.refuse(kPermanentInternal,
                          "nothing comes before since.offset 0: leave since out", channel);
  }

  const std::size_t max_bytes = max_history_bytes(call.node);
  auto reading = call.node.channels.history(
      call.loop, {channel, **options},
      {.limit = limit, .since = since, .reverse = reverse, .max_bytes = max_bytes});
  auto page = co_await reading;
  if (!page) co_return call.fail(page.error(), channel);
  if (since && !since->epoch.empty() && !page->continues(*since)) {
    co_return call.refuse(kUnrecoverablePosition, "since.epoch is not the stream's", channel);
  }

  if (page->gave_up_at_bytes) co_return history_too_long(call, max_bytes, channel);

  // The memory engine copies nothing and so ignores `max_bytes`. The limit is applied here.
  constexpr std::size_t kPublicationsPerStep = 4096;
  for (std::size_t bytes = 0, count = 0; const auto& publication : page->publications) {
    bytes += publication->content_bytes();
    if (bytes > max_bytes) co_return history_too_long(call, max_bytes, channel);
    if (++count % kPublicationsPerStep == 0) co_await MaybeYield{call.loop, Work::api};
  }
  co_return std::move(*page);
}

Async<ApiResult<Done>> history_remove(Call call, ChannelRequest request) {
  if (const auto options = require_history(call, request.channel); !options)
    co_return options.error();
  auto removing = call.node.channels.remove_history(call.loop, request.channel);
  const auto removed = co_await removing;
  if (!removed) co_return call.fail(removed.error(), request.channel);
  co_return Done{};
}

}  // namespace gyre::api
