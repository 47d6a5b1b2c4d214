#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/filter.hpp"

namespace gyre {

/// The tag filters of one subscription. A publication must pass all of them.
struct TagFilters {
  proto::SharedFilter client;  ///< The one that the client asked for, or null.
  std::vector<proto::SharedFilter> server;

  bool empty() const { return !client && server.empty(); }

  /// What a map's epoch ends with for this subscriber. A copy of a map is right only for the server
  /// filters that it was made with, so a client that comes back with others must not recover.
  std::string epoch_suffix() const {
    return server.empty() ? "" : '~' + std::to_string(proto::checksum(server));
  }

  /// If a filter rejects the publication, returns which one, for a trace.
  std::optional<std::string_view> check(const proto::Publication& publication) const {
    for (const proto::SharedFilter& filter : server) {
      if (!proto::matches(*filter, *publication.tags)) return "server_tags_filter rejects its tags";
    }
    if (!client || proto::matches(*client, *publication.tags)) return std::nullopt;
    return "the client's own filter rejects its tags";
  }
  bool pass(const proto::Publication& publication) const { return !check(publication); }
};

}  // namespace gyre
