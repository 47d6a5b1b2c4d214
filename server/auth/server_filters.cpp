#include "server/auth/server_filters.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "proto/codec.hpp"
#include "proto/json_reader.hpp"
#include "server/auth/channel_rules.hpp"
#include "server/engine/engine.hpp"

namespace gyre {
namespace {

using proto::FilterNode;

// The decoder has accepted the text, which bounds the depth.
bool has_only_known_members(proto::JsonReader& json) {
  json.enter_object();
  while (json.next_key()) {
    if (json.skip_null()) continue;
    if (json.key_is("nodes")) {
      json.enter_array();
      while (json.next_element()) {
        if (!has_only_known_members(json)) return false;
      }
    } else if (json.key_is("op") || json.key_is("key") || json.key_is("cmp") ||
               json.key_is("val") || json.key_is("vals")) {
      json.skip();
    } else {
      return false;
    }
  }
  return true;
}

bool has_unused_members(const FilterNode& node) {
  if (node.op.empty()) return !node.nodes.empty();
  return !node.key.empty() || !node.cmp.empty() || !node.val.empty() || !node.vals.empty() ||
         std::ranges::any_of(node.nodes, has_unused_members);
}

// Only a pattern's publications have the tag that names their channel. For a subscription to the
// channel itself, this puts each test of that tag's result in its place.
void resolve_channel_tag(FilterNode& node, const proto::StringMap& channel_tag) {
  for (FilterNode& child : node.nodes) resolve_channel_tag(child, channel_tag);
  // With no nodes, "and" always holds and "or" never does.
  if (node.key == proto::kChannelTag) node = {.op = matches(node, channel_tag) ? "and" : "or"};
}

proto::SharedFilter for_one_channel(FilterNode filter, std::string_view channel) {
  resolve_channel_tag(filter, {{std::string{proto::kChannelTag}, std::string{channel}}});
  return std::make_shared<const FilterNode>(std::move(filter));
}

// For a pattern subscription: applies `filter` only where the channel's name compares so with
// `val`.
proto::SharedFilter only_where_channel(const char* cmp, std::string val, const FilterNode& filter) {
  const FilterNode is_inside{
      .key = std::string{proto::kChannelTag}, .cmp = cmp, .val = std::move(val)};
  const FilterNode is_outside{.op = "not", .nodes = {is_inside}};
  return std::make_shared<const FilterNode>(FilterNode{.op = "or", .nodes = {is_outside, filter}});
}

}  // namespace

Expected<proto::SharedFilter, std::string> parse_server_filter(std::string_view json) {
  if (json.empty() || json == "null") return proto::SharedFilter{};
  if (json.size() > kMaxServerFilterBytes) return std::string{"it is longer than 16 KiB"};
  auto filter = std::make_shared<FilterNode>();
  if (const auto error = proto::decode(proto::Format::json, json, *filter)) {
    return std::string{error->cause};
  }
  if (const auto problem = proto::validate(*filter)) return std::string{*problem};

  // A member that is ignored may have been meant to narrow the filter.
  if (proto::JsonReader reader{json}; !has_only_known_members(reader)) {
    return std::string{"a member is not op, nodes, key, cmp, val or vals"};
  }
  if (has_unused_members(*filter))
    return std::string{"a node has both op or nodes, and a comparison"};
  return proto::SharedFilter{std::move(filter)};
}

void ConnectionFilters::set(const std::string& channel, proto::SharedFilter filter,
                            const ChannelRules& rules) {
  Entry entry{std::move(filter)};
  const std::size_t wildcard = channel.find_first_of("*>");
  if (rules.is_pattern(channel)) {
    entry.prefix = prefix_of(channel);
  } else if (rules.broker().has_own_wildcards && wildcard != std::string::npos) {
    entry.prefix = channel.substr(0, wildcard);
  }
  by_channel_.insert_or_assign(channel, std::move(entry));
}

std::vector<proto::SharedFilter> ConnectionFilters::for_channel(std::string_view channel,
                                                                const ChannelRules& rules) const {
  std::vector<proto::SharedFilter> filters;
  if (by_channel_.empty()) return filters;
  const bool is_pattern = rules.is_pattern(channel);
  const std::string_view start = is_pattern ? prefix_of(channel) : channel;

  for (const auto& [name, entry] : by_channel_) {
    const auto& [filter, prefix] = entry;
    if (name == channel) {
      filters.push_back(filter);
    } else if (prefix && start.starts_with(*prefix) && rules.is_in_scope_of(name, channel)) {
      filters.push_back(is_pattern ? filter : for_one_channel(*filter, channel));
    } else if (is_pattern && name.starts_with(start)) {
      filters.push_back(only_where_channel(prefix ? "sw" : "eq", prefix.value_or(name), *filter));
    }
  }
  return filters;
}

}  // namespace gyre
