#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/json_reader.hpp"

namespace gyre {

/// What the backend says of one key, in an answer or by `shared_poll_publish`. Borrows the data.
struct PolledItem {
  std::string key;
  std::string_view data;
  std::string_view prev_data;
  std::uint64_t version = 0;
  bool removed = false;
};

/// Reads the backend's answer to a poll in small steps, so that the caller can pause between them.
///
/// Ownership: borrows the body.
class AnswerReader {
 public:
  explicit AnswerReader(std::string_view body) : json_{body} { json_.enter_object(); }

  bool at_end() const { return place_ == Place::end || !json_.ok(); }
  /// Reads one member or one item. Returns the item, if it was one.
  std::optional<PolledItem> step();

  // These three are final once at_end().

  /// Why nothing in the answer may be used, if so. It quotes nothing of the body.
  std::optional<std::string> problem() const;
  bool has_result() const { return has_result_; }
  const std::string& epoch() const { return epoch_; }

 private:
  enum class Place { top, result, items, end };

  void read_top_member();
  void read_result_member();
  std::optional<PolledItem> read_item();

  proto::JsonReader json_;
  Place place_ = Place::top;
  bool has_result_ = false;
  bool has_error_ = false;
  std::string epoch_;
};

}  // namespace gyre
