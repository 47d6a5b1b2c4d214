#include "server/http_client/reply_head.hpp"

#include <algorithm>

#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr std::string_view kKeptFields[] = {"connection",       "content-encoding", "date",
                                            "keep-alive",       "location",         "retry-after",
                                            "transfer-encoding"};

}  // namespace

std::size_t ReplyHead::read(std::string_view input) {
  const std::size_t read_before = bytes_read_;
  input = input.substr(0, kMaxBytes - bytes_read_);
  while (!is_complete_ && !input.empty()) {
    const std::string_view piece =
        input.substr(0, std::min(input.find('\n'), input.size() - 1) + 1);
    input.remove_prefix(piece.size());
    bytes_read_ += piece.size();
    line_ += piece;
    if (!line_.ends_with('\n')) break;

    line_.resize(line_.size() - (line_.ends_with("\r\n") ? 2 : 1));
    status_line_.empty() ? read_status_line(line_) : read_field_line(line_);
    line_.clear();
  }
  return bytes_read_ - read_before;
}

void ReplyHead::read_status_line(std::string_view line) {
  if (!line.starts_with("HTTP/")) {
    // Another protocol may never send an empty line, so Beast is left to refuse this one now.
    status_line_ = line;
    is_complete_ = true;
    return;
  }
  status_line_ = take_until(" ", line) == "HTTP/1.0" ? "HTTP/1.0 " : "HTTP/1.1 ";
  line = trim(line);
  status_line_.append(take_until(" ", line)).append(" ");
}

void ReplyHead::read_field_line(std::string_view line) {
  if (line.empty()) {
    is_complete_ = true;
    return;
  }
  if (line.starts_with(' ') || line.starts_with('\t')) {
    if (last_field_was_kept_) fields_ += line;  // It continues that field.
    return;
  }
  const std::string name = lower(trim(take_until(":", line)));
  // Beast refuses a Connection field that is not a list of tokens. Only two of its values matter.
  if (name == "connection") {
    const std::string value = lower(line);
    line = value.find("close") != std::string::npos        ? "close"
           : value.find("keep-alive") != std::string::npos ? "keep-alive"
                                                           : "other";
  }
  last_field_was_kept_ = std::ranges::count(kKeptFields, name) > 0;
  has_transfer_encoding_ |= name == "transfer-encoding";
  if (last_field_was_kept_) fields_.append("\r\n").append(name).append(":").append(line);
  if (name == "content-length") content_length_fields_.append("\r\ncontent-length:").append(line);
}

std::string ReplyHead::text() const {
  // Transfer-Encoding overrides Content-Length, and the connection must then close (RFC 9112, 6.3).
  const bool has_both = has_transfer_encoding_ && !content_length_fields_.empty();
  // In HTTP/1.0, Beast would let a `keep-alive` override the `close`.
  const std::string status =
      has_both ? "HTTP/1.1" + status_line_.substr(status_line_.find(' ')) : status_line_;
  return status + fields_ + (has_both ? "\r\nconnection: close" : content_length_fields_) +
         "\r\n\r\n";
}

}  // namespace gyre
