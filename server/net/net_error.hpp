#pragma once

#include <string>

namespace gyre {

/// Why a name lookup, or an operation on an outbound connection, failed.
struct NetError {
  std::string message;
};

}  // namespace gyre
