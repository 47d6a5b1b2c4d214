#include <cstddef>
#include <cstdint>
#include <utility>

#include "server/api/service.hpp"
#include "server/events/reporter.hpp"
#include "util/strings.hpp"

namespace gyre::api {
namespace {

constexpr std::int64_t kDefaultPageSize = 1000;
constexpr std::int64_t kMaxPageSize = 10'000;

Async<ApiResult<OccupancyPage>> list_present(Call call, SubjectKind kind, PageRequest request) {
  events::Reporter* reporter = call.node.events;
  if (reporter == nullptr) co_return call.refuse(kNotAvailable, "events.enabled is off");
  if (!reporter->tracks(kind)) {
    co_return call.refuse(kNotAvailable,
                          "events.types has neither channel_occupied nor channel_vacated");
  }
  if (request.limit < 0 || request.limit > kMaxPageSize) {
    co_return call.refuse(kBadRequest, "limit is not from 0 to 10000");
  }
  const std::int64_t cursor = parse_integer<std::int64_t>(request.cursor).value_or(0);
  if (!request.cursor.empty() && cursor <= 0) {
    co_return call.refuse(kBadRequest, "cursor is not a next_cursor");
  }

  const auto limit = static_cast<std::size_t>(request.limit > 0 ? request.limit : kDefaultPageSize);
  Future<EngineResult<OccupancyStore::Page>> listing{call.loop};
  reporter->list(kind, cursor, limit, listing.completion());
  EngineResult<OccupancyStore::Page> page = co_await listing;
  if (!page) co_return call.fail(page.error());
  co_return OccupancyPage{kind, std::move(*page)};
}

}  // namespace

Async<ApiResult<OccupancyPage>> online_users(Call call, PageRequest request) {
  return list_present(call, SubjectKind::user, std::move(request));
}

Async<ApiResult<OccupancyPage>> occupied_channels(Call call, PageRequest request) {
  return list_present(call, SubjectKind::channel, std::move(request));
}

}  // namespace gyre::api
