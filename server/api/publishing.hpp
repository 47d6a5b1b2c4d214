#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "server/api/service.hpp"
#include "server/auth/channel_rules.hpp"

// The steps of publish() and broadcast(), for a consumer, which overlaps the publications of
// several requests and repeats only those that have failed.

namespace gyre::api {

/// Redis, NATS and SQLite each hold a copy of the payload for every call in progress, and refuse
/// calls beyond a limit in bytes. This keeps one publisher far below it.
inline constexpr std::size_t kPublishBytesInFlight = std::size_t{1} << 20;

/// Caches the check of a broadcast's data, so that the data is parsed only once for each format.
using DataChecks = std::map<config::DataFormat, std::optional<PermissionError>>;

/// Whether publish_one() waits while the mailboxes are full, or its caller has done so.
enum class Room { await, awaited };

/// Takes all but the params out of `content`.
ApiResult<proto::Publication> take_publication(const Call& call, PublishContent& content);

std::optional<ApiError> check_channel_count(const Call& call, std::size_t count);

/// Reads the next element of a ChannelList's array.
std::string next_channel(proto::JsonReader& channels);

/// With Room::awaited, the publication has been refused or given to the engine when this returns.
Async<PublishResult> publish_one(Call call, std::string channel,
                                 ApiResult<proto::Publication> publication, PublishParams params,
                                 DataChecks* checks = nullptr, Room room = Room::await);

}  // namespace gyre::api
