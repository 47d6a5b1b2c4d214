#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/messages.hpp"

namespace gyre::cli {

/// Tracks a subscriber's position in one channel across connections, and detects when publications
/// may have been missed. A `Gap` with a value gives the reason.
class GapDetector {
 public:
  using Gap = std::optional<std::string>;

  /// Sets the request to recover from the last known position, if there is one.
  void resume(proto::SubscribeRequest& request) const;

  /// Pass the result's own publications to on_publication() afterwards.
  [[nodiscard]] Gap on_subscribed(const proto::SubscribeResult& result);
  [[nodiscard]] Gap on_publication(const proto::Publication& publication);
  [[nodiscard]] Gap on_interrupted();

 private:
  bool recoverable_ = false;
  bool saw_unstored_ = false;  // Some publications bypass the history.
  std::optional<std::uint64_t> offset_;
  std::string epoch_;
};

}  // namespace gyre::cli
