#include "config/schema/file.hpp"

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <fstream>

namespace gyre::config {

Problem DocumentError::in(const std::string& source) const {
  return {Severity::error, line > 0 ? source + ':' + std::to_string(line) : source, "", problem,
          remedy};
}

std::string read_bytes(const std::string& path) {
  constexpr std::size_t kMaxFileSize = std::size_t{4} << 20;
  std::ifstream file{path, std::ios::binary};
  std::string bytes;
  for (char block[4096]; file;) {
    bytes.append(block, file.read(block, sizeof block).gcount());
    if (bytes.size() > kMaxFileSize) {
      throw DocumentError{0, "is larger than 4 MiB", "check that this is the configuration file"};
    }
  }
  if (!file.eof()) {
    throw DocumentError{0, std::string{"cannot be read: "} + std::strerror(errno),
                        "check the path and its permissions"};
  }
  return bytes;
}

}  // namespace gyre::config
