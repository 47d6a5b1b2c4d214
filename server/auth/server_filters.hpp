#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/filter.hpp"
#include "util/expected.hpp"

// Tag filters that a token or the backend imposes with `server_tags_filter`.

namespace gyre {

class ChannelRules;

/// A filter is evaluated for every publication, so its text is bounded.
inline constexpr std::size_t kMaxServerFilterBytes = std::size_t{16} << 10;

/// Reads the JSON of a `server_tags_filter`. Empty text or null gives a null filter. The error says
/// what is wrong with it.
Expected<proto::SharedFilter, std::string> parse_server_filter(std::string_view json);

/// The filters in the `subs` of a connection token or of the connect proxy. They hold for the whole
/// connection, so its client cannot escape one by unsubscribing, or by subscribing to a pattern.
///
/// Threads: one.
class ConnectionFilters {
 public:
  /// `channel` may be a pattern. Its earlier filter is replaced.
  void set(const std::string& channel, proto::SharedFilter filter, const ChannelRules& rules);

  /// The filters that a publication must pass to reach the client through `channel`, which may be a
  /// pattern.
  std::vector<proto::SharedFilter> for_channel(std::string_view channel,
                                               const ChannelRules& rules) const;

 private:
  struct Entry {
    proto::SharedFilter filter;
    // Set if the name stood for many channels when the filter was given. A reload cannot lift it.
    std::optional<std::string> prefix;
  };

  std::map<std::string, Entry, std::less<>> by_channel_;
};

}  // namespace gyre
