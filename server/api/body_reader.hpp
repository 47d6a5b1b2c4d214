#pragma once

#include <cstddef>
#include <map>
#include <string_view>

#include "proto/json_reader.hpp"
#include "server/api/call.hpp"

namespace gyre::api {

/// Reads the JSON of a request in time slices. A short text is read without any wait.
///
/// One step reads at most one field, or one element of a broadcast's channels. A field that is too
/// long for any method to accept is found beforehand, and is then passed without being parsed.
///
/// Threads: the call's loop. Ownership: borrows the text, and so do the requests that it returns.
class BodyReader {
 public:
  BodyReader(Call call, std::string_view text);

  /// It keeps any error in the text.
  proto::JsonReader& json() { return json_; }

  /// Whether prepare() has to be awaited before anything else.
  bool needs_preparing() const { return text_.size() > max_field_bytes_; }
  Async<> prepare();

  /// Whether enough has been read, since this was last true, for the caller to await its turn.
  bool should_pause();

  /// Passes the next value, and returns its text.
  std::string_view skip();
  /// Passes the next value only if it is too long for a field, and says whether it was.
  bool skip_if_too_long();

  /// Takes the next value as the parameters of `method`. Null counts as an empty object.
  Async<Request> read(const Method& method);

 private:
  struct Outline;

  Async<> read_channels(BroadcastRequest& request);

  const Call call_;
  const std::string_view text_;
  const std::size_t max_field_bytes_;
  proto::JsonReader json_{text_};
  std::size_t paused_at_ = 0;
  std::map<std::size_t, std::size_t> long_values_;  // From where each starts to where it ends.
};

}  // namespace gyre::api
