#pragma once

#include <vector>

#include "server/api/responses.hpp"
#include "server/api/service.hpp"

// Encodes the results of service.hpp as JSON. A result that may be long is encoded, and freed, in
// time slices.

namespace gyre::api {

inline EncodedResult to_json(Done /*result*/) { return {ChunkedText{"{}"}}; }
inline EncodedResult to_json(EncodedResult result) { return result; }
EncodedResult to_json(const proto::StreamPosition& position);
EncodedResult to_json(const PresenceStats& stats);
EncodedResult to_json(const std::vector<cluster::NodeStatus>& nodes);

Async<JsonResult> to_json_in_slices(Call call, HistoryPage page);
Async<JsonResult> to_json_in_slices(Call call, PresenceScan scan);
Async<JsonResult> to_json_in_slices(Call call, ChannelMerger merger);
Async<JsonResult> to_json_in_slices(Call call, ConnectionChunks chunks);
Async<JsonResult> to_json_in_slices(Call call, OccupancyPage occupancy);

/// Runs a broadcast, and encodes each channel's result as it arrives.
Async<JsonResult> broadcast_to_json(Call call, BroadcastRequest request);

}  // namespace gyre::api
