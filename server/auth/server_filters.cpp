#include "server/auth/server_filters.hpp"

#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "server/auth/channel_rules.hpp"

namespace gyre {
namespace {

std::string_view prefix_of(std::string_view pattern) {
  return pattern.substr(0, pattern.size() - 1);
}

// Whether `outer` is a pattern that delivers `inner`, which is a channel or a narrower pattern.
bool includes(std::string_view outer, std::string_view inner, const ChannelRules& rules) {
  if (!rules.is_pattern(outer) || !rules.pattern_delivers(outer, inner)) return false;
  return (rules.is_pattern(inner) ? prefix_of(inner) : inner).starts_with(prefix_of(outer));
}

// For a pattern subscription: applies `filter` only to the publications of `channel`.
proto::SharedFilter only_within(std::string_view channel, const proto::FilterNode& filter,
                                const ChannelRules& rules) {
  const bool is_pattern = rules.is_pattern(channel);
  const proto::FilterNode is_inside{.key = std::string{proto::kChannelTag},
                                    .cmp = is_pattern ? "sw" : "eq",
                                    .val = std::string{is_pattern ? prefix_of(channel) : channel}};
  const proto::FilterNode is_outside{.op = "not", .nodes = {is_inside}};
  return std::make_shared<const proto::FilterNode>(
      proto::FilterNode{.op = "or", .nodes = {is_outside, filter}});
}

}  // namespace

Expected<proto::SharedFilter, std::string> parse_server_filter(std::string_view json) {
  if (json.empty() || json == "null") return proto::SharedFilter{};
  if (json.size() > kMaxServerFilterBytes) return std::string{"it is longer than 16 KiB"};
  auto filter = std::make_shared<proto::FilterNode>();
  if (const auto error = proto::decode(proto::Format::json, json, *filter)) {
    return std::string{error->cause};
  }
  if (const auto problem = proto::validate(*filter)) return std::string{*problem};
  return proto::SharedFilter{std::move(filter)};
}

std::vector<proto::SharedFilter> ConnectionFilters::for_channel(std::string_view channel,
                                                                const ChannelRules& rules) const {
  std::vector<proto::SharedFilter> filters;
  for (const auto& [filtered, filter] : by_channel_) {
    if (filtered == channel || includes(filtered, channel, rules)) {
      filters.push_back(filter);
    } else if (includes(channel, filtered, rules)) {
      filters.push_back(only_within(filtered, *filter, rules));
    }
  }
  return filters;
}

}  // namespace gyre
