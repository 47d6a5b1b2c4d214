#include "server/runtime/queue_budget.hpp"

#include "server/metrics/series.hpp"

namespace gyre {
namespace {

const char* id_of(const Packet& packet) { return &packet.bytes().front(); }

}  // namespace

QueueBudget::QueueBudget(LoopGroup& loops, std::size_t limit)
    : loops_{loops}, limit_{limit}, victims_(loops.size()) {
  for (Loop& loop : loops) {
    loop.flushes().stalled().charge_to(*this, loop.index());
    evictions_.emplace_back(*this, loop.index());
  }
}

void QueueBudget::set_limit(std::size_t limit) {
  Wakeups wakeups;
  const std::lock_guard lock{mutex_};
  limit_ = limit;
  choose_victims(wakeups);
}

std::size_t QueueBudget::large_bytes() const {
  const std::lock_guard lock{mutex_};
  return large_bytes_;
}

void QueueBudget::update(std::size_t loop_index, Writer& writer, std::size_t small_bytes,
                         const LargePacketChanges& large) {
  {
    Wakeups wakeups;
    const std::lock_guard lock{mutex_};
    std::unordered_set<Writer*>& victims = victims_[loop_index];
    if (small_bytes == 0) {
      close_account(writer);
      victims.erase(&writer);  // It has caught up just in time, or is gone.
      return;
    }
    if (!victims.contains(&writer)) {
      if (!update_account(loop_index, writer, small_bytes, large)) return;
      // On a tie this writer is evicted, because that frees memory without waiting for another
      // loop.
      const bool is_largest = accounts_.at(&writer).charge == by_charge_.rbegin()->first;
      if (is_largest && small_bytes_ + large_bytes_ > limit_) {
        close_account(writer);
        victims.insert(&writer);
      }
      choose_victims(wakeups);
    }
    if (victims.empty()) return;
  }
  // Evict now, since this turn could allocate much more before the mailbox is read.
  evict_victims(loop_index);
}

// Returns whether the total has grown.
bool QueueBudget::update_account(std::size_t loop_index, Writer& writer, std::size_t small_bytes,
                                 const LargePacketChanges& large) {
  const std::size_t total_before = small_bytes_ + large_bytes_;
  Account& account = accounts_[&writer];
  account.loop_index = loop_index;
  small_bytes_ = small_bytes_ - account.small_bytes + small_bytes;
  change_charge(writer, std::exchange(account.small_bytes, small_bytes), small_bytes);

  for (const Packet& packet : large.added) {
    account.large.insert(id_of(packet));
    add_holder(packet, writer);
  }
  for (const Packet& packet : large.removed) {
    account.large.erase(account.large.find(id_of(packet)));
    remove_holder(id_of(packet), writer);
  }
  return small_bytes_ + large_bytes_ > total_before;
}

void QueueBudget::close_account(Writer& writer) {
  const auto found = accounts_.find(&writer);
  if (found == accounts_.end()) return;
  const Account& account = found->second;
  for (const PacketId id : account.large) remove_holder(id, writer);
  small_bytes_ -= account.small_bytes;
  by_charge_.erase({account.charge, &writer});
  accounts_.erase(found);
}

// Changes one part of the writer's charge from `from` to `to`.
void QueueBudget::change_charge(Writer& writer, std::size_t from, std::size_t to) {
  std::size_t& charge = accounts_.at(&writer).charge;
  by_charge_.erase({charge, &writer});
  charge = charge - from + to;
  by_charge_.emplace(charge, &writer);
}

void QueueBudget::add_holder(const Packet& packet, Writer& writer) {
  LargePacket& large = large_packets_[id_of(packet)];
  if (large.holders.empty()) {
    large.packet = packet;
    large_bytes_ += packet.bytes().size();
  }
  large.holders.insert(&writer);
  change_charge(writer, 0, large.share());
  update_shares(large);
}

void QueueBudget::remove_holder(PacketId id, Writer& writer) {
  LargePacket& large = large_packets_.at(id);
  large.holders.erase(large.holders.find(&writer));
  change_charge(writer, large.share(), 0);
  if (!large.holders.empty()) return update_shares(large);
  large_bytes_ -= large.packet.bytes().size();
  large_packets_.erase(id);
}

// Shares change only when the holders have doubled or halved, so the work per holder is constant.
void QueueBudget::update_shares(LargePacket& large) {
  const std::size_t holders = large.holders.size();
  if (holders < 2 * large.divisor && 2 * holders > large.divisor) return;
  const std::size_t before = large.share();
  large.divisor = holders;
  for (Writer* holder : large.holders) change_charge(*holder, before, large.share());
}

void QueueBudget::choose_victims(Wakeups& wakeups) {
  while (small_bytes_ + large_bytes_ > limit_) {
    Writer* largest = by_charge_.rbegin()->second;
    const std::size_t index = accounts_.at(largest).loop_index;
    close_account(*largest);
    if (victims_[index].empty()) {
      loops_[index].post([this, index] { evict_victims(index); }, wakeups);
    }
    victims_[index].insert(largest);
  }
}

void QueueBudget::evict_victims(std::size_t loop_index) {
  while (Writer* writer = take_victim(loop_index)) {
    metrics::budget_disconnects.at().add();
    writer->evict();
    Loop& loop = loops_[loop_index];
    if (loop.slice_is_over()) return loop.enqueue(Work::output, evictions_[loop_index].job);
  }
}

Writer* QueueBudget::take_victim(std::size_t loop_index) {
  const std::lock_guard lock{mutex_};
  std::unordered_set<Writer*>& victims = victims_[loop_index];
  return victims.empty() ? nullptr : victims.extract(victims.begin()).value();
}

}  // namespace gyre
