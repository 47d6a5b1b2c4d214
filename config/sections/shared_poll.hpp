#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "config/schema/types.hpp"
#include "config/sections/proxy.hpp"

namespace gyre::config {

/// The top-level `shared_poll`, which holds for all namespaces of that type.
struct SharedPoll {
  std::string hmac_secret_key;
  std::string hmac_previous_secret_key;
  std::int64_t hmac_previous_secret_key_valid_until = 0;
  std::int64_t concurrency_limit = 64;

  std::size_t effective_concurrency_limit() const;
};

enum class PollMode {
  unset,
  versionless,  ///< The node compares an item's data with the last that it saw.
  versioned,    ///< The backend gives each item a version.
};

/// The options under `shared_poll` in a namespace. Read the numbers through the functions, which
/// put the default in place of a value that is not above zero.
struct SharedPollOptions {
  std::string proxy_name = kDefaultProxy;
  PollMode mode = PollMode::versionless;
  Duration refresh_interval = std::chrono::seconds{10};
  std::int64_t refresh_batch_size = 1000;
  std::int64_t max_keys_per_connection = 5000;
  Duration track_expired_extra_delay = std::chrono::seconds{25};
  Duration channel_shutdown_delay = std::chrono::seconds{1};
  bool publish_enabled = false;

  bool is_versioned() const { return mode == PollMode::versioned; }

  Duration effective_interval() const;
  std::size_t effective_batch_size() const;
  std::size_t effective_max_keys() const;
  Duration effective_extra_delay() const;
  /// Zero if the option is negative.
  Duration effective_shutdown_delay() const;
};

void add_rows(const Rows& section, SharedPoll& in);
void add_rows(const Rows& rows, SharedPollOptions& in);
/// For a namespace whose type is `shared_poll`. `report` is for its `shared_poll`.
void validate(const SharedPollOptions& poll, const SectionReport& report);

}  // namespace gyre::config
