#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gyre {

/// Reads the head of one reply, and rewrites it in the strict form that Beast requires. The reason
/// phrase may be missing, and a line may end without a carriage return. Only the fields that Gyre
/// reads are kept, so a long or malformed cookie does not fail a call.
///
/// Threads: one at a time.
class ReplyHead {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{1} << 20;

  /// Returns how many bytes of `input` it has taken. It stops at the head's end, or at `kMaxBytes`.
  std::size_t read(std::string_view input);

  bool is_complete() const { return is_complete_; }
  bool is_too_long() const { return !is_complete_ && bytes_read_ == kMaxBytes; }

  /// The rewritten head, once it is complete.
  std::string text() const;

 private:
  void read_status_line(std::string_view line);
  void read_field_line(std::string_view line);

  std::string line_;  // The start of a line whose end has not arrived.
  std::string status_line_;
  // In these two, each field starts with the line break that precedes it.
  std::string fields_;
  std::string content_length_fields_;
  std::size_t bytes_read_ = 0;
  bool last_field_was_kept_ = false;
  bool has_transfer_encoding_ = false;
  bool is_complete_ = false;
};

}  // namespace gyre
