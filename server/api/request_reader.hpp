#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string_view>

#include "proto/json_reader.hpp"
#include "server/api/service.hpp"

namespace gyre::api {

/// Reads the JSON of a request in time slices. A short text is read without any wait.
///
/// One step reads at most one field, or one element of a broadcast's channels. A field that is too
/// long for any method to accept is found by a scan beforehand, and is skipped without parsing.
///
/// Threads: the call's loop. Ownership: borrows the text, and so do the requests that it fills in.
class RequestReader {
 public:
  /// If the request has a field for the reader's current key, reads the value and returns true.
  using MemberReader = std::function<bool(proto::JsonReader&)>;

  RequestReader(Call call, std::string_view text);

  /// It holds the error if the text is malformed.
  proto::JsonReader& json() { return json_; }

  /// Whether the text is so long that scan() must be awaited before anything is read.
  bool needs_scan() const { return text_.size() > max_field_bytes_; }
  Async<> scan();

  /// Whether the caller should yield. It is true once for every 16 KiB that have been read.
  bool should_pause();

  /// Skips the next value, and returns its text.
  std::string_view skip();
  /// Skips the next value only if it is too long for a field, and says whether it was.
  bool skip_if_too_long();

  /// Reads the next value into `request`. Null counts as an empty object.
  template <class Request>
  Async<> read(Request& request) {
    ChannelList* channels = nullptr;
    if constexpr (std::same_as<Request, BroadcastRequest>) channels = &request.channels;
    return read_object([&](auto& json) { return RequestDecoder{json}.read_member(request); },
                       channels);
  }
  /// The same for any request. `channels` is null unless it is a broadcast.
  Async<> read_object(MemberReader read_member, ChannelList* channels);

  /// Fails with 106 (too large) if a field of the request was skipped for its length.
  std::optional<ApiError> check_field_sizes() const;

 private:
  struct LongValueScanner;

  Async<> read_channels(ChannelList& channels);

  const Call call_;
  const std::string_view text_;
  const std::size_t max_field_bytes_;
  proto::JsonReader json_{text_};
  std::size_t paused_at_ = 0;
  bool skipped_a_field_ = false;
  std::map<std::size_t, std::size_t> long_values_;  // Maps the start of each to its end.
};

}  // namespace gyre::api
