#include "server/net/evicting_quota.hpp"

#include <algorithm>
#include <utility>

namespace gyre {

void EvictingQuota::Claim::hold(EvictingQuota& quota, std::size_t amount) {
  if (quota_ != &quota) {
    release();
    quota_ = &quota;
    quota.claims_.push_back(*this);
  }
  amount = std::min(amount, std::max<std::size_t>(quota.limit_ / kMinClaims, 1));
  quota.used_ = quota.used_ - std::exchange(amount_, amount) + amount;

  while (quota.used_ > quota.limit_ && quota.used_ > amount_) {
    auto oldest = quota.claims_.begin();
    if (&*oldest == this) ++oldest;
    if (quota.report_ != nullptr) quota.report_();
    evict(*oldest);
  }
}

void EvictingQuota::Claim::release() {
  if (quota_ == nullptr) return;
  std::exchange(quota_, nullptr)->used_ -= std::exchange(amount_, 0);
  unlink();
}

void EvictingQuota::evict(Claim& claim) {
  claim.release();
  Waker{claim.on_evicted_}();  // A copy, because the connection may free its claim.
}

}  // namespace gyre
