// The methods with which a backend puts its picture right after losing events.

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "proto/json_writer.hpp"
#include "server/api/call.hpp"
#include "server/events/reporter.hpp"

namespace gyre::api {
namespace {

constexpr std::int64_t kDefaultPageSize = 1000;
constexpr std::int64_t kMaxPageSize = 10'000;

Async<Rope> describe_page(Loop& loop, SubjectKind kind, const OccupancyStore::Page& page) {
  const bool of_users = kind == SubjectKind::user;
  Rope out;
  proto::JsonWriter json{out.tail()};
  json.begin_object().key(of_users ? "users" : "channels").begin_array();
  for (const std::string& name : page.names) {
    events::write_name(json.begin_object(), of_users ? "user" : "channel", name);
    json.end_object();
    if (out.end_piece_if_full()) co_await MaybeYield{loop, Work::api};
  }
  json.end_array().key("version").number(page.version);
  if (page.next != 0) json.key("next_cursor").string(std::to_string(page.next));
  json.end_object();
  co_return out;
}

Async<Outcome> list_present(Call call, SubjectKind kind, PageRequest request) {
  events::Reporter* reporter = call.node.events;
  if (reporter == nullptr) co_return call.refuse(kNotAvailable, "events.enabled is off");
  if (!reporter->tracks(kind)) {
    co_return call.refuse(kNotAvailable,
                          "events.types has neither channel_occupied nor channel_vacated");
  }
  if (request.limit < 0 || request.limit > kMaxPageSize) {
    co_return call.refuse(kBadRequest, "limit is not from 0 to 10000");
  }
  const std::string_view text = request.cursor;
  std::int64_t cursor = 0;
  const char* end = std::from_chars(text.begin(), text.end(), cursor).ptr;
  if (!text.empty() && (end != text.end() || cursor <= 0)) {
    co_return call.refuse(kBadRequest, "cursor is not a next_cursor");
  }

  const auto limit = static_cast<std::size_t>(request.limit > 0 ? request.limit : kDefaultPageSize);
  Future<EngineResult<OccupancyStore::Page>> answer{call.loop};
  reporter->list(kind, cursor, limit, answer.completion());
  const EngineResult<OccupancyStore::Page> page = co_await answer;
  if (!page) co_return call.fail(page.error());
  co_return co_await describe_page(call.loop, kind, *page);
}

}  // namespace

Async<Outcome> handle(Call call, OnlineUsersRequest request) {
  return list_present(call, SubjectKind::user, std::move(request));
}

Async<Outcome> handle(Call call, OccupiedChannelsRequest request) {
  return list_present(call, SubjectKind::channel, std::move(request));
}

}  // namespace gyre::api
