#include "server/client/size_limited_clients.hpp"

#include <iterator>
#include <tuple>

#include <boost/container_hash/hash.hpp>

namespace gyre {
namespace {

std::size_t client_hash(std::string_view user, std::string_view app_name,
                        std::string_view channel) {
  return boost::hash_value(std::tuple{user, app_name, channel});
}

}  // namespace

void SizeLimitedClients::add(std::string_view user, std::string_view app_name, TimePoint now,
                             std::string_view channel) {
  const std::lock_guard lock{mutex_};
  const auto added = added_at_.insert_or_assign(client_hash(user, app_name, channel), now).first;
  if (added_at_.size() <= kMaxClients) return;
  added_at_.erase(added == added_at_.begin() ? std::next(added) : std::prev(added));
}

bool SizeLimitedClients::contains(std::string_view user, std::string_view app_name, TimePoint now,
                                  std::string_view channel) const {
  const std::lock_guard lock{mutex_};
  const auto found = added_at_.find(client_hash(user, app_name, channel));
  return found != added_at_.end() && now < found->second + kRetention;
}

}  // namespace gyre
