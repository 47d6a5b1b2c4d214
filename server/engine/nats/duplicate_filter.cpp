#include "server/engine/nats/duplicate_filter.hpp"

#include <functional>
#include <string_view>
#include <utility>

#include <boost/container_hash/hash.hpp>

namespace gyre::nats {
namespace {

constexpr std::size_t kBytesPerDigest = 48;

std::size_t digest_of(Sid sid, const Message& message) {
  const std::hash<std::string_view> hash;
  std::size_t digest = hash(message.payload);
  boost::hash_combine(digest, hash(message.subject));
  boost::hash_combine(digest, sid);
  return digest;
}

}  // namespace

void DuplicateFilter::on_old_message(Sid sid, const Message& message, bool may_be_alone) {
  subscriptions_.deliver(sid, message);
  const auto [entry, is_first] = seen_.try_emplace(digest_of(sid, message));
  if (is_first) bytes_ += kBytesPerDigest;
  ++entry->second.unpaired;
  entry->second.ambiguous = may_be_alone || !is_first;

  while (!held_.empty() && pair_with_old(held_.front().digest) != nullptr) {
    bytes_ -= held_.front().bytes();
    held_.pop_front();
  }
}

void DuplicateFilter::on_new_message(Sid sid, const Message& message) {
  const std::size_t digest = digest_of(sid, message);
  if (const Seen* original = pair_with_old(digest)) {
    // After the switch, only a message that was routed through a third server can be a duplicate.
    if (switched_ && original->ambiguous) subscriptions_.deliver(sid, {.gap = true});
  } else if (switched_) {
    subscriptions_.deliver(sid, message);
  } else {
    held_.push_back({digest, sid, std::string{message.subject}, std::string{message.payload}});
    bytes_ += held_.back().bytes();
  }
}

void DuplicateFilter::switch_over() {
  switched_ = true;
  for (const Held& held : std::exchange(held_, {})) {
    if (pair_with_old(held.digest) == nullptr) {
      subscriptions_.deliver(held.sid, {held.subject, held.payload});
    }
  }
}

const DuplicateFilter::Seen* DuplicateFilter::pair_with_old(std::size_t digest) {
  const auto found = seen_.find(digest);
  if (found == seen_.end() || found->second.unpaired == 0) return nullptr;
  --found->second.unpaired;
  return &found->second;
}

}  // namespace gyre::nats
