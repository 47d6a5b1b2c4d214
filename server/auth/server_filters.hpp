#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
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
  void set(std::string channel, proto::SharedFilter filter) {
    by_channel_.insert_or_assign(std::move(channel), std::move(filter));
  }

  /// The filters that a publication must pass to reach the client through `channel`, which may be a
  /// pattern.
  std::vector<proto::SharedFilter> for_channel(std::string_view channel,
                                               const ChannelRules& rules) const;

 private:
  std::map<std::string, proto::SharedFilter, std::less<>> by_channel_;
};

}  // namespace gyre
