#include "server/client/subscription_request.hpp"

#include <algorithm>

#include "proto/filter.hpp"

namespace gyre {

std::optional<CommandError> SubscriptionPlan::check_filter() const {
  if (!wanted.tf) return std::nullopt;
  if (!options.allow_tags_filter) {
    return CommandError{proto::errors::bad_request, "the namespace lacks allow_tags_filter"};
  }
  if (const auto problem = proto::validate(*wanted.tf)) {
    return CommandError{proto::errors::bad_request,
                        "malformed tag filter: " + std::string{*problem}};
  }
  return std::nullopt;
}

// A filter would skip publications that later deltas need as their base, and the consecutive
// publications of a pattern belong to different channels. In a map without a stream, nothing shows
// which value of a key a client has, and the entries of a presence map have no data.
bool SubscriptionPlan::is_granted_deltas(const TagFilters& filters) const {
  const bool is_data_map = options.subscription_type == config::SubscriptionType::map;
  if (options.is_map() && !(is_data_map && options.map.has_stream())) return false;
  const auto& allowed = options.allowed_delta_types;
  return filters.empty() && !options.is_pattern(channel) &&
         std::ranges::find(allowed, wanted.delta) != allowed.end();
}

}  // namespace gyre
