#include "server/http_client/large_reply.hpp"

#include <mutex>

#include "server/http_client/client.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre {
namespace {

struct LargeReplies {
  std::mutex mutex;
  std::list<const LargeReply*> oldest_first;
};

LargeReplies& large_replies() {
  static LargeReplies all;
  return all;
}

}  // namespace

LargeReply::LargeReply() {
  LargeReplies& all = large_replies();
  const std::lock_guard lock{all.mutex};
  place_ = all.oldest_first.insert(all.oldest_first.end(), this);
}

LargeReply::~LargeReply() {
  LargeReplies& all = large_replies();
  const std::lock_guard lock{all.mutex};
  all.oldest_first.erase(place_);
}

bool LargeReply::may_grow() const {
  const std::size_t finished = HeldBytes<HttpClient::Response>::total();
  if (finished + HeldBytes<LargeReply>::total() < memory_shares::kLargeBacklog.bytes()) return true;
  LargeReplies& all = large_replies();
  const std::lock_guard lock{all.mutex};
  return finished == 0 && all.oldest_first.front() == this;
}

}  // namespace gyre
