#include "server/engine/idempotency_keys.hpp"

#include <functional>
#include <iterator>

#include "server/engine/sharded.hpp"
#include "server/engine/stream_rules.hpp"

namespace gyre {

const proto::StreamPosition* IdempotencyKeys::find(Key key, TimePoint now) const {
  const auto found = index_.find(key);
  if (found == index_.end() || found->second->ends <= now) return nullptr;
  return &found->second->result;
}

void IdempotencyKeys::remember(Key key, const proto::StreamPosition& result, TimePoint now) {
  if (const auto stale = index_.find(key); stale != index_.end()) forget(stale->second);
  records_.push_back({.channel = std::string{key.channel},
                      .text = std::string{key.text},
                      .result = result,
                      .ends = now + kIdempotencyWindow});
  index_.emplace(records_.back().key(), std::prev(records_.end()));
}

std::size_t IdempotencyKeys::expire(TimePoint now, std::size_t budget) {
  std::size_t spent = 0;
  for (; spent < budget && !records_.empty() && records_.front().ends <= now; ++spent) {
    forget(records_.begin());
  }
  return spent;
}

void IdempotencyKeys::forget(Records::iterator record) {
  index_.erase(record->key());
  records_.erase(record);
  shrink_if_sparse(index_);
}

std::size_t IdempotencyKeys::KeyHash::operator()(Key key) const {
  const std::hash<std::string_view> hash;
  return 31 * hash(key.channel) + hash(key.text);
}

}  // namespace gyre
