#pragma once

#include <memory>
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

  /// If a filter rejects the tags, returns which one, for a trace.
  std::optional<std::string_view> check(const proto::StringMap& tags) const {
    for (const proto::SharedFilter& filter : server) {
      if (!proto::matches(*filter, tags)) return "server_tags_filter rejects its tags";
    }
    if (!client || proto::matches(*client, tags)) return std::nullopt;
    return "the client's own filter rejects its tags";
  }
  bool pass(const proto::Publication& publication) const { return !check(*publication.tags); }

  /// Whether a map's change replaces an entry that had other tags, which passed. If the change does
  /// not pass, the subscriber must get removal_for_filtered() instead.
  bool passed_before(const proto::Publication& change) const {
    return change.previous_tags && !check(**change.previous_tags);
  }
};

/// Stands for a map's change that has `previous_tags`, and tells nothing of the new entry.
inline proto::SharedPublication removal_for_filtered(const proto::Publication& change) {
  return std::make_shared<const proto::Publication>(
      proto::Publication{.offset = change.offset,
                         .tags = change.previous_tags.value_or(proto::StringMap{}),
                         .removed = true,
                         .key = change.key,
                         .epoch = change.epoch});
}

}  // namespace gyre
