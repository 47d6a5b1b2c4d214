#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "server/runtime/loop.hpp"

namespace gyre {

/// Limits the bytes that the blocked writers of all loops hold together. Past the limit, the
/// writers that hold the most are evicted, each by its own loop. A writer whose sink accepts
/// everything is never tracked here.
///
/// A large packet counts once towards the total, however many writers hold it. When victims are
/// chosen, each of those writers is charged its share of the packet.
///
/// Threads: as marked. Ownership: borrows the loops. Destroy it only after they have stopped and
/// their writers are gone.
class QueueBudget {
 public:
  /// Construct it before the loops run.
  QueueBudget(LoopGroup& loops, std::size_t limit);

  /// Any thread.
  void set_limit(std::size_t limit);
  /// Any thread. The size of all the large packets that blocked writers hold.
  std::size_t large_bytes() const;

  /// On the writer's loop. The arguments are those of WriterHost::on_stall().
  void update(std::size_t loop_index, Writer& writer, std::size_t small_bytes,
              const LargePacketChanges& large);

 private:
  using PacketId = const char*;  // The address of its bytes.

  struct Account {
    std::size_t loop_index = 0;
    std::size_t small_bytes = 0;
    std::size_t charge = 0;  // The small bytes, and its share of each large packet.
    std::unordered_multiset<PacketId> large;
  };

  struct LargePacket {
    std::size_t share() const { return packet.bytes().size() / divisor; }

    Packet packet;  // Held so that no other packet gets its address.
    std::unordered_multiset<Writer*> holders;
    std::size_t divisor = 1;  // The number of holders, to within a factor of two.
  };

  // Continues a loop's evictions when they did not fit in one time slice.
  struct Evictions {
    Evictions(QueueBudget& owner, std::size_t index) : budget{owner}, loop_index{index} {}
    void run() { budget.evict_victims(loop_index); }

    QueueBudget& budget;
    std::size_t loop_index;
    Timer job{Waker::to<&Evictions::run>(*this)};
  };

  bool update_account(std::size_t loop_index, Writer& writer, std::size_t small_bytes,
                      const LargePacketChanges& large);
  void close_account(Writer& writer);
  void change_charge(Writer& writer, std::size_t from, std::size_t to);
  void add_holder(const Packet& packet, Writer& writer);
  void remove_holder(PacketId id, Writer& writer);
  void update_shares(LargePacket& large);

  void choose_victims(Wakeups& wakeups);
  void evict_victims(std::size_t loop_index);
  Writer* take_victim(std::size_t loop_index);

  LoopGroup& loops_;
  std::deque<Evictions> evictions_;  // By loop.

  mutable std::mutex mutex_;
  std::size_t limit_;
  std::size_t small_bytes_ = 0;
  std::size_t large_bytes_ = 0;
  std::unordered_map<Writer*, Account> accounts_;
  std::unordered_map<PacketId, LargePacket> large_packets_;
  std::set<std::pair<std::size_t, Writer*>> by_charge_;
  std::vector<std::unordered_set<Writer*>> victims_;  // By loop. Victims have no account.
};

}  // namespace gyre
