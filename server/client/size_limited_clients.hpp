#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <mutex>
#include <string_view>

#include "server/runtime/clock.hpp"

namespace gyre {

/// Remembers the clients that have lost a connection because a message was too large for them, or
/// for their network. Such a client reconnects, and a recovery that gave it the same message would
/// cut it off again. A client is known by its user and the name of its application.
///
/// Threads: any.
class SizeLimitedClients {
 public:
  static constexpr std::chrono::minutes kRetention{10};
  /// Past this number, an arbitrary client is forgotten.
  static constexpr std::size_t kMaxClients = 65'536;

  /// Why such a client's recovery fails, for the log.
  static constexpr std::string_view kReason =
      "it missed a publication over 1 MiB, and has lately closed with 1009 (message too big) or "
      "left before it had read such a recovery";

  /// With `channel`, it records that a replay of that channel has come to such a message. A
  /// recovery reads only its first page, and would otherwise start the same replay again.
  void add(std::string_view user, std::string_view app_name, TimePoint now,
           std::string_view channel = {});
  /// Whether it was added, with the same `channel`, within the last kRetention.
  bool contains(std::string_view user, std::string_view app_name, TimePoint now,
                std::string_view channel = {}) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::size_t, TimePoint> added_at_;  // By a hash, since a user's id may be long.
};

}  // namespace gyre
