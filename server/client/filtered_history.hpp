#pragma once

#include <cstddef>

#include "server/client/history_reader.hpp"
#include "server/hub/tag_filters.hpp"

namespace gyre {

/// As HistoryReader::read(), but the page has only publications that pass `filters`, and only those
/// count towards the query's limit. So a page is short only at the end of history, and a client can
/// page through it by the offsets that it is shown. Reading stops once the page is larger than
/// `max_reply_bytes`. The arguments outlive the coroutine.
Async<EngineResult<HistoryReader::Result>> read_filtered_history(HistoryReader& reader,
                                                                 ChannelRef channel,
                                                                 HistoryQuery query,
                                                                 const TagFilters& filters,
                                                                 std::size_t max_reply_bytes);

}  // namespace gyre
