#include "server/cli/line_reader.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "server/cli/error.hpp"

namespace gyre::cli {
namespace {

bool input_arrives(int timeout_ms) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return ::poll(&input, 1, timeout_ms) > 0;
}

}  // namespace

bool LineReader::is_ready() {
  while (!has_line() && input_arrives(0)) read_more();
  return has_line();
}

std::optional<std::string> LineReader::next() {
  while (!has_line()) {
    // A descriptor that was inherited may be non-blocking.
    if (input_arrives(-1)) read_more();
  }
  if (start_ == buffer_.size()) return std::nullopt;
  std::string line = buffer_.substr(start_, end_ - start_);
  start_ = end_ = std::min(end_ + 1, buffer_.size());
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

bool LineReader::has_line() {
  end_ = std::min(buffer_.find('\n', end_), buffer_.size());
  return end_ < buffer_.size() || ended_ || end_ - start_ > max_size_ + 1;
}

void LineReader::read_more() {
  std::array<char, 64 * 1024> bytes;
  const ssize_t size = ::read(STDIN_FILENO, bytes.data(), bytes.size());
  if (size < 0 && (errno == EINTR || errno == EAGAIN)) return;
  if (size < 0)
    throw CliError{std::string{"standard input cannot be read: "} + std::strerror(errno)};
  ended_ = size == 0;
  end_ -= start_;
  buffer_.erase(0, std::exchange(start_, 0)).append(bytes.data(), size);
}

}  // namespace gyre::cli
