#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/schema/types.hpp"

namespace gyre::config {

/// How the server API reports a failed call: in the body of a 200, or by the HTTP status.
enum class ApiErrorMode { unset, transport };

struct HttpApi {
  bool disabled = false;
  std::string handler_prefix = "/api";
  std::string key;
  bool insecure = false;
  bool external = false;  ///< Moves the API from the internal listener to the external one.
  ApiErrorMode error_mode = ApiErrorMode::unset;
  std::optional<std::int64_t> max_request_body_size;
  std::int64_t max_batch_commands = 100'000;
  std::int64_t max_broadcast_channels = 1'000'000;
};

void add_rows(const Rows& rows, HttpApi& in);

}  // namespace gyre::config
