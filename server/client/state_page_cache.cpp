#include "server/client/state_page_cache.hpp"

#include <optional>
#include <string>

namespace gyre {

Packet StatePageCache::reply(proto::Format format, std::uint32_t id, proto::SubscribeResult page) {
  const Packet state = encode(format, std::exchange(page.state, {}));
  if (!state) return {};
  return Packet::with_prefix(proto::encode_before_state(format, id, page, state.bytes().size()),
                             state);
}

Packet StatePageCache::encode(proto::Format format, Publications entries) {
  const std::pair key{format, entries.front().get()};
  const auto found = by_first_entry_.find(key);
  if (found != by_first_entry_.end() && found->second.entries == entries)
    return found->second.encoded;

  const std::optional<std::string> bytes = proto::encode_state(format, entries);
  if (!bytes) return {};
  Packet encoded = Packet::messages(*bytes);
  // No other client is given entries that were copied for this one, as those from Redis are.
  if (entries.front().use_count() == 1) return encoded;

  if (bytes_ >= kMaxBytes) clear();
  if (!expiry_.pending()) loop_.schedule(expiry_, kMaxAge);
  bytes_ += bytes->size();
  by_first_entry_.insert_or_assign(key, Page{std::move(entries), encoded});
  return encoded;
}

void StatePageCache::clear() {
  by_first_entry_.clear();
  bytes_ = 0;
}

}  // namespace gyre
