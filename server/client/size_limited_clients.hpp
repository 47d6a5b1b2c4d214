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

  void add(std::string_view user, std::string_view app_name, TimePoint now);
  /// Whether it was added within the last kRetention.
  bool contains(std::string_view user, std::string_view app_name, TimePoint now) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::size_t, TimePoint> added_at_;  // By a hash, since a user's id may be long.
};

}  // namespace gyre
