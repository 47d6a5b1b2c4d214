#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "server/client/client_index.hpp"
#include "server/client/orders.hpp"
#include "server/client/size_limited_clients.hpp"
#include "util/sharded.hpp"

namespace gyre {

struct TokenId;

/// Knows the node's clients, and carries out orders for them.
///
/// Each loop indexes its own clients. So an order goes to every loop, behind the publications that
/// are already on their way, and ends when all have carried it out. A loop takes its orders one
/// after another, in time slices for Work::order. An order that closes connections ends only when
/// their presence is gone and their leaves are announced.
///
/// Threads: any loop; `loop` is the caller's. Ownership: borrows the clients.
class ClientRegistry {
 public:
  explicit ClientRegistry(LoopGroup& loops);
  ~ClientRegistry();

  // Each of these yields false if it failed for some client. The log says why.

  Future<bool> subscribe(Loop& loop, ClientSelector whom, SubscribeOrder order);
  Future<bool> unsubscribe(Loop& loop, ClientSelector whom, std::string channel);
  Future<bool> disconnect(Loop& loop, ClientSelector whom, proto::Disconnect disconnect);
  Future<bool> refresh(Loop& loop, ClientSelector whom, RefreshOrder order);
  /// Call it after adding a ban.
  Future<bool> enforce_bans(Loop& loop, ClientSelector whom);

  /// Calls `visitor` for each selected client that is connected, on all loops at once.
  Future<bool> visit(Loop& loop, ClientSelector whom, std::function<void(const Client&)> visitor);
  /// Ends once every loop has carried out the orders that `loop` has given so far.
  Future<bool> after_earlier_orders(Loop& loop);
  /// Ends once every loop has run the jobs that are now waiting for Work::close. By then, the
  /// clients whose hang-up had been noticed are no longer counted.
  Future<bool> after_earlier_closes(Loop& loop);

  std::size_t loop_count() const { return per_loop_.size(); }
  std::size_t client_count() const { return client_count_; }
  /// All anonymous clients count as one user.
  std::size_t user_count() const { return user_count_; }
  /// The number of clients that exist and have never completed a connect.
  std::size_t pending_count() const { return pending_count_; }

  SizeLimitedClients& size_limited() { return size_limited_; }

  // Only on the client's own loop.

  void add_pending() { ++pending_count_; }
  void remove_pending() { --pending_count_; }

  /// Returns false if the client's user has `user_limit` connections already. A limit of 0 means
  /// none, and anonymous clients have none.
  [[nodiscard]] bool add(Client& client, std::size_t user_limit);
  /// Does nothing if the client was not added.
  void remove(Client& client);
  /// Lets ClientSelector::token find the client while the result lives. `token` may be null.
  [[nodiscard]] std::unique_ptr<ClientIndex::Alias> index_token(Client& client,
                                                                const TokenId* token);

 private:
  struct PerLoop;
  struct Order;
  class OrderWalk;
  struct UserShard {
    ByName<std::size_t> connections;
  };
  using Action = std::function<void(Client&, const std::shared_ptr<PendingOrder>&)>;

  Future<bool> for_each(Loop& loop, ClientSelector whom, Action action);
  template <class Step>
  Future<bool> on_each_loop(Loop& loop, const Step& step);

  std::vector<std::unique_ptr<PerLoop>> per_loop_;
  Sharded<UserShard> users_;
  SizeLimitedClients size_limited_;
  std::atomic<std::size_t> client_count_ = 0;
  std::atomic<std::size_t> user_count_ = 0;
  std::atomic<std::size_t> pending_count_ = 0;
};

}  // namespace gyre
