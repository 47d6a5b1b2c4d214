#include "server/engine/memory/idempotency_keys.hpp"

#include <memory>
#include <stdexcept>

#include <openssl/evp.h>

#include "server/engine/memory/stream.hpp"
#include "server/runtime/random.hpp"
#include "util/sharded.hpp"

namespace gyre {

IdempotencyKeys::Digest IdempotencyKeys::digest_of(std::string_view channel, std::string_view key) {
  static const Digest secret{random_number(), random_number()};
  static const std::unique_ptr<EVP_MAC, decltype(&EVP_MAC_free)> siphash{
      EVP_MAC_fetch(nullptr, "SIPHASH", "-fips"), EVP_MAC_free};
  thread_local const std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> context{
      siphash ? EVP_MAC_CTX_new(siphash.get()) : nullptr, EVP_MAC_CTX_free};

  const auto add = [](const void* bytes, std::size_t size) {
    return EVP_MAC_update(context.get(), static_cast<const unsigned char*>(bytes), size) == 1;
  };
  // The length comes first, or the channel "a" with the key "bc" would equal "ab" with "c".
  const std::size_t length = channel.size();
  Digest digest{};
  const bool hashed =
      context &&
      EVP_MAC_init(context.get(), reinterpret_cast<const unsigned char*>(secret.data()),
                   sizeof secret, nullptr) == 1 &&
      add(&length, sizeof length) && add(channel.data(), length) && add(key.data(), key.size()) &&
      EVP_MAC_final(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
                    sizeof digest) == 1;
  if (!hashed) throw std::runtime_error{"OpenSSL cannot compute SipHash"};
  return digest;
}

std::optional<proto::StreamPosition> IdempotencyKeys::find(const Digest& key, TimePoint now) const {
  const Record wanted{.key = key};
  const auto found = index_.find(&wanted);
  if (found == index_.end() || (*found)->expires_at <= now) return std::nullopt;
  const Record& record = **found;
  if (record.offset == 0) return proto::StreamPosition{};
  return proto::StreamPosition{record.offset, format_epoch(record.epoch)};
}

void IdempotencyKeys::remember(const Digest& key, const proto::StreamPosition& result,
                               TimePoint now, std::chrono::seconds ttl) {
  std::deque<Record>& queue = records_[ttl];
  queue.push_back(
      {key, result.offset, parse_epoch(result.epoch).value_or(0), now + capped_ttl(ttl)});
  ++size_;
  index_.erase(&queue.back());  // An expired record may still have the key.
  index_.insert(&queue.back());
}

bool IdempotencyKeys::expire_one(TimePoint now) {
  for (auto entry = records_.begin(); entry != records_.end(); ++entry) {
    std::deque<Record>& queue = entry->second;
    const Record* oldest = &queue.front();
    if (oldest->expires_at > now) continue;
    if (const auto found = index_.find(oldest); found != index_.end() && *found == oldest) {
      index_.erase(found);
      shrink_if_sparse(index_);
    }
    queue.pop_front();
    --size_;
    if (queue.empty()) records_.erase(entry);
    return true;
  }
  return false;
}

}  // namespace gyre
