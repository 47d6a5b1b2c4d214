#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "proto/messages.hpp"

// Tag filters: a subscriber's condition on the tags of the publications it wants. Both functions
// recurse as deep as the filter is, which the decoder bounds.

namespace gyre::proto {

using SharedFilter = std::shared_ptr<const FilterNode>;

/// The tag that names a publication's channel when it comes through a pattern subscription.
inline constexpr std::string_view kChannelTag = "$channel";

/// What is wrong with the filter, if anything. The text is a literal, safe to log.
[[nodiscard]] std::optional<std::string_view> validate(const FilterNode& filter);

/// Whether the tags satisfy a filter that passed validate(). Numbers compare as exact decimals.
[[nodiscard]] bool matches(const FilterNode& filter, const StringMap& tags);

/// A checksum of the filters, which is the same on every node.
std::uint32_t checksum(std::span<const SharedFilter> filters);

}  // namespace gyre::proto
