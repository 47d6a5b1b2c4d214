#pragma once

#include <string>
#include <string_view>

#include "server/trace/tracer.hpp"

namespace gyre {

/// What a trace follows: a user, a channel, or a user in one channel. At least one is set.
struct TraceTarget {
  std::string user;
  /// If it ends in `*`, it stands for every channel with that prefix.
  std::string channel;

  /// With both set, this also matches the user's events that have no channel, such as a close, and
  /// everybody's publishes to the channel.
  bool matches(const TraceEvent& event) const {
    if (user.empty()) return overlaps(event.channel);
    if (channel.empty() || event.channel.empty()) return event.user == user;
    return (event.user == user || event.kind == TraceEvent::Kind::publish) &&
           overlaps(event.channel);
  }

  /// False if matches() is false for every event with that user and channel.
  bool may_match(std::string_view event_user, std::string_view event_channel) const {
    return (!user.empty() && event_user == user) || overlaps(event_channel);
  }

 private:
  // `name` may be a pattern too, whose subscribers get the publications of the traced channel.
  bool overlaps(std::string_view name) const {
    if (channel.empty() || name.empty()) return false;
    return name == channel || covers(name, channel) || covers(channel, name);
  }

  static bool covers(std::string_view pattern, std::string_view name) {
    return pattern.ends_with('*') && name.starts_with(pattern.substr(0, pattern.size() - 1));
  }
};

}  // namespace gyre
