#pragma once

#include <string>
#include <string_view>

#include "server/trace/tracer.hpp"

namespace gyre {

/// What a trace follows: a user, a channel, or a user on one channel. At least one is set.
struct TraceTarget {
  std::string user;
  std::string channel;

  /// With both set, this also matches the user's events that have no channel, such as a close, and
  /// everybody's publishes to the channel.
  bool matches(const TraceEvent& event) const {
    const bool is_on_channel = covers(event.channel) || event.pattern == channel;
    if (user.empty()) return is_on_channel;
    if (channel.empty() || event.channel.empty()) return event.user == user;
    return is_on_channel && (event.user == user || event.kind == TraceEvent::Kind::publish);
  }

  /// False if matches() is false for every event with that user and channel.
  bool may_match(std::string_view event_user, std::string_view event_channel) const {
    return (!user.empty() && event_user == user) || covers(event_channel) ||
           is_pattern_for(channel, event_channel);
  }

  /// Whether a subscription with this name could get the publications of `channel`.
  bool covers(std::string_view name) const {
    return !channel.empty() && (name == channel || is_pattern_for(name, channel));
  }

 private:
  static bool is_pattern_for(std::string_view pattern, std::string_view name) {
    return pattern.ends_with('*') && name.starts_with(pattern.substr(0, pattern.size() - 1));
  }
};

}  // namespace gyre
