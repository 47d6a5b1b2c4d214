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
  /// the events that concern all the channel's subscribers.
  bool matches(const TraceEvent& event) const {
    if (user.empty()) return is_in_channel(event);
    if (channel.empty() || event.channel.empty()) return event.user == user;
    return (event.user == user || concerns_all_subscribers(event)) && is_in_channel(event);
  }

  /// False if matches() is false for every event with that user and channel.
  bool may_match(std::string_view event_user, std::string_view event_channel) const {
    return (!user.empty() && event_user == user) ||
           is_in_channel({.channel = event_channel, .pattern = event_channel});
  }

 private:
  // An event about a pattern counts too, if its subscribers get the traced channel's publications.
  bool is_in_channel(const TraceEvent& event) const {
    const std::string_view name = event.channel;
    if (channel.empty() || name.empty()) return false;
    return name == channel || covers(channel, name) ||
           (name == event.pattern && covers(name, channel));
  }

  // True for anybody's publish and what became of it, and for an event of no connection.
  static bool concerns_all_subscribers(const TraceEvent& event) {
    return event.kind == TraceEvent::Kind::publish || event.kind == TraceEvent::Kind::discard ||
           event.method == "publish" || (event.user.empty() && event.client.empty());
  }

  static bool covers(std::string_view pattern, std::string_view name) {
    return pattern.ends_with('*') && name.starts_with(pattern.substr(0, pattern.size() - 1));
  }
};

}  // namespace gyre
