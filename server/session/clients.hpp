#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/messages.hpp"
#include "server/auth/grant.hpp"
#include "server/runtime/async.hpp"
#include "server/session/report.hpp"
#include "server/session/session_index.hpp"
#include "server/session/size_limited_clients.hpp"
#include "util/sharded.hpp"

namespace gyre {

class Session;

/// The connections of `user` (empty: the anonymous ones), narrowed by whatever else is not empty.
struct ClientSelector {
  std::string user;
  std::string client;
  std::string session;
  std::vector<std::string> except;  ///< Client ids.
  bool any_user = false;
  /// Unix milliseconds: spares the connections made later. Not sent to other nodes.
  std::optional<std::int64_t> connected_by_ms;
  /// Spares the connections that hold no token with this `jti`. Not sent to other nodes.
  std::string token;
};

/// A subscription that the server starts.
struct SubscribeOrder {
  std::string channel;
  SubscriptionGrant grant;
  std::optional<proto::StreamPosition> recover_since;
};

struct RefreshOrder {
  bool expired = false;
  std::int64_t expire_at = 0;  ///< Unix seconds; 0 is never.
  std::string info;
};

/// The node's connected clients, by user. Each loop keeps its own, so an order goes to every loop,
/// behind the publications already on their way, and ends when all have carried it out. A loop
/// carries its orders out one after another, in time slices for Work::order. An order that closes
/// connections ends only when their presence is gone and their leaves are announced.
///
/// Threads: any loop; `loop` is the caller's. Ownership: borrows the sessions.
class Clients {
 public:
  explicit Clients(LoopGroup& loops);
  ~Clients();

  /// False if it failed for some connection, which the log explains.
  Future<bool> subscribe(Loop& loop, ClientSelector whom, SubscribeOrder order);
  Future<bool> unsubscribe(Loop& loop, ClientSelector whom, std::string channel);
  Future<bool> disconnect(Loop& loop, ClientSelector whom, proto::Disconnect disconnect);
  Future<bool> refresh(Loop& loop, ClientSelector whom, RefreshOrder order);
  /// For after a ban has been added.
  Future<bool> enforce_bans(Loop& loop, ClientSelector whom);

  /// Calls `look` for each selected client whose connect is complete, on all loops at once.
  Future<bool> visit(Loop& loop, ClientSelector whom, std::function<void(const Session&)> look);
  /// Ends once every loop has applied the orders that `loop` has given so far.
  Future<bool> after_earlier_orders(Loop& loop);
  /// Ends once every loop has run the jobs that are now waiting for Work::close. By then, the
  /// clients whose hang-up had been noticed no longer count.
  Future<bool> after_earlier_closes(Loop& loop);

  std::size_t loop_count() const { return locals_.size(); }
  std::size_t client_count() const { return client_count_; }
  /// All anonymous clients are one user.
  std::size_t user_count() const { return user_count_; }

  /// Sessions that exist and have never been connected.
  std::size_t pending_count() const { return pending_count_; }

  SizeLimitedClients& size_limited() { return size_limited_; }

  // On the session's loop.

  void add_pending() { ++pending_count_; }
  void remove_pending() { --pending_count_; }

  /// False if the session's user, unless anonymous, has `user_limit` already. Zero is no limit.
  [[nodiscard]] bool add(Session& session, std::size_t user_limit);
  /// Does nothing if the session was not added.
  void remove(Session& session);
  /// Lets ClientSelector::token find the session for as long as the result lives. `token` may be
  /// null.
  [[nodiscard]] std::unique_ptr<SessionIndex::Alias> index_token(Session& session,
                                                                 const TokenId* token);

  /// Held by whatever is still carrying an order out. The order ends with the last holder.
  class Errand;

 private:
  struct Local;
  struct Order;
  class Walk;
  struct Users {
    ByName<std::size_t> connections;
  };
  using Action = std::function<void(Session&, const std::shared_ptr<Errand>&)>;

  Future<bool> for_each(Loop& loop, ClientSelector whom, Action action);
  template <class Step>
  Future<bool> on_each_loop(Loop& loop, const Step& step);

  std::vector<std::unique_ptr<Local>> locals_;  // By loop.
  Sharded<Users> users_;
  SizeLimitedClients size_limited_;
  std::atomic<std::size_t> client_count_ = 0;
  std::atomic<std::size_t> user_count_ = 0;
  std::atomic<std::size_t> pending_count_ = 0;
};

class Clients::Errand {
 public:
  explicit Errand(Completion<bool> done) : done_{std::move(done)} {}
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand() { done_(!failed_); }

  void fail() { failed_ = true; }

 private:
  Completion<bool> done_;
  std::atomic<bool> failed_ = false;
};

}  // namespace gyre
