#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "config/schema/types.hpp"
#include "config/sections/code_transform.hpp"
#include "config/sections/tls.hpp"

namespace gyre::config {

/// Turns a backend's HTTP status into an error or a disconnect. Exactly one of their codes is set.
struct StatusTransform {
  struct ToError {
    std::int64_t code = 0;
    std::string message;
    bool temporary = false;
  };

  std::int64_t status_code = 0;
  ToError to_error;
  ToDisconnect to_disconnect;
};

/// Where, and how, one kind of event is handed to the application's backend.
struct Proxy {
  struct Http {
    Tls tls;
    StringMap static_headers;
    std::vector<StatusTransform> status_to_code_transforms;
  };

  std::string name;  ///< Only an item of `proxies` has a name.
  std::string endpoint;
  Duration timeout = std::chrono::seconds{1};
  std::vector<std::string> http_headers;
  std::vector<std::string> emulated_headers;
  bool binary_encoding = false;
  bool include_connection_meta = false;
  std::int64_t max_concurrent_calls = 256;
  std::int64_t max_waiting_calls = 32768;
  Http http;
};

/// As a proxy's name, it selects the event's own section, such as `channel.proxy.publish`, rather
/// than an item of `proxies`.
inline constexpr const char* kDefaultProxy = "default";

void add_rows(const Rows& rows, Proxy& in);
/// `is_used` says whether some event is handed to it. An unused proxy may be incomplete.
void validate(const Proxy& proxy, bool is_used, const SectionReport& report);
/// The further rules for the list `proxies`. `report` is for the top level.
void validate(const std::vector<Proxy>& proxies, const SectionReport& report);

}  // namespace gyre::config
