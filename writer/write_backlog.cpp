#include "writer/write_backlog.hpp"

#include <algorithm>
#include <cassert>

namespace gyre {
namespace {

// Removes up to `count` bytes from the front of `part`, and returns how many are left to remove.
std::size_t skip_bytes(std::string_view& part, std::size_t count) {
  const std::size_t skipped = std::min(part.size(), count);
  part.remove_prefix(skipped);
  return count - skipped;
}

}  // namespace

void WriteBacklog::keep_write(Parts parts, std::size_t taken, const Packet& large) {
  assert(!has_write());
  for (std::string_view& part : parts) taken = skip_bytes(part, taken);
  framed_ = parts[0];
  written_ = 0;
  body_ = parts[1];
  end_ = parts[2];
  if (body_.empty()) return;
  large_ = large;
  changes_.added.push_back(large);
}

void WriteBacklog::on_taken(std::size_t bytes) {
  const std::size_t of_framed = std::min(bytes, framed().size());
  written_ += of_framed;
  skip_bytes(end_, skip_bytes(body_, bytes - of_framed));

  if (written_ > framed().size()) {
    std::string{framed()}.swap(framed_);
    written_ = 0;
  }
  if (large_ && body_.empty()) changes_.removed.push_back(std::exchange(large_, {}));
}

void WriteBacklog::add_waiting(Packet packet, std::size_t weight) {
  waiting_weight_ += weight;
  waiting_bytes_ += packet.bytes().size();
  if (packet.is_large()) {
    large_waiting_bytes_ += packet.bytes().size();
    changes_.added.push_back(packet);
  }
  waiting_.push_back(std::move(packet));
  weights_.push_back(weight);
}

void WriteBacklog::remove_waiting(std::size_t count) {
  for (; count > 0; --count, ++first_waiting_) {
    Packet packet = std::move(waiting_[first_waiting_]);
    waiting_weight_ -= weights_[first_waiting_];
    waiting_bytes_ -= packet.bytes().size();
    if (packet.is_large()) {
      large_waiting_bytes_ -= packet.bytes().size();
      changes_.removed.push_back(std::move(packet));
    }
  }
  if (first_waiting_ < waiting().size()) return;
  const auto used = static_cast<std::ptrdiff_t>(std::exchange(first_waiting_, 0));
  waiting_.erase(waiting_.begin(), waiting_.begin() + used);
  weights_.erase(weights_.begin(), weights_.begin() + used);
}

std::size_t WriteBacklog::weight(std::size_t max_weight) const {
  return std::min(framed().size(), max_weight) + waiting_weight_;
}

}  // namespace gyre
