#include "server/client/registry.hpp"

#include <deque>
#include <mutex>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "proto/codes.hpp"
#include "server/client/client.hpp"
#include "server/runtime/job_sequence.hpp"

namespace gyre {
namespace {

std::string_view log_reason_for(const proto::Disconnect& why) {
  if (why.code == proto::disconnects::connection_limit.code) {
    return "the user has connected again, and single_connection is on";
  }
  if (why.code == proto::disconnects::insufficient_state.code) {
    return "this node was cut off, and may have missed an order for it";
  }
  return "the server API disconnected it";
}

}  // namespace

struct alignas(64) ClientRegistry::PerLoop {
  // Keeps an order pending until the queue for Work::close has reached it.
  struct Marker {
    Marker(std::shared_ptr<PendingOrder> held, Waker on_turn)
        : pending{std::move(held)}, job{on_turn} {}

    std::shared_ptr<PendingOrder> pending;
    Timer job;
  };

  explicit PerLoop(Loop& own) : loop{own}, orders{own, Work::order} {}

  void add_marker(std::shared_ptr<PendingOrder> pending) {
    markers.emplace_back(std::move(pending), Waker::to<&PerLoop::remove_oldest_marker>(*this));
    loop.enqueue(Work::close, markers.back().job);
  }
  void remove_oldest_marker() { markers.pop_front(); }

  Loop& loop;
  ClientIndex index;
  JobSequence orders;
  std::deque<Marker> markers;
};

// The part of an order that all loops share.
struct ClientRegistry::Order {
  Order(ClientSelector selector, Action what)
      : whom{std::move(selector)}, action{std::move(what)} {}

  bool selects(const Client& client) const {
    return (whom.any_user || whom.user == client.user()) &&
           (whom.client.empty() || whom.client == client.id()) &&
           (whom.session.empty() || whom.session == client.transport().session_id()) &&
           !excluded.contains(client.id()) &&
           (!whom.connected_by_ms || client.connected_at_ms() <= *whom.connected_by_ms);
  }

  const ClientSelector whom;
  const Action action;
  const std::unordered_set<std::string_view> excluded{whom.except.begin(), whom.except.end()};
};

// Carries an order out on one loop, for one client at each call. Clients that are added after the
// order has reached the loop are skipped, so a client that reconnects at once is not closed twice.
class ClientRegistry::OrderWalk {
 public:
  OrderWalk(ClientIndex& index, std::shared_ptr<const Order> order,
            std::shared_ptr<PendingOrder> pending)
      : index_{index}, order_{std::move(order)}, pending_{std::move(pending)} {}

  bool operator()() {
    Client* client = next_candidate();
    if (client == nullptr) return false;
    previous_ = client;
    previous_user_ = client->user();
    previous_client_ = client->id();
    if (ClientIndex::is_among_first(*client, added_before_) && order_->selects(*client)) {
      order_->action(*client, pending_);
      if (client->closed()) client->hold_until_torn_down(pending_);
    }
    return true;
  }

 private:
  Client* next_candidate() const {
    const ClientSelector& whom = order_->whom;
    if (!whom.token.empty()) return index_.next_with_alias(whom.token, previous_);
    if (!whom.session.empty()) return index_.next_with_alias(whom.session, previous_);
    if (whom.any_user) return index_.first_after({previous_user_, previous_client_});
    if (!whom.client.empty()) {
      return previous_ == nullptr ? index_.find({whom.user, whom.client}) : nullptr;
    }
    Client* next = index_.first_after({whom.user, previous_client_});
    return next != nullptr && next->user() == whom.user ? next : nullptr;
  }

  ClientIndex& index_;
  std::shared_ptr<const Order> order_;
  std::shared_ptr<PendingOrder> pending_;
  std::uint64_t added_before_ = index_.added();
  const Client* previous_ = nullptr;  // Only its address is used, since it may be gone.
  std::string previous_user_;
  std::string previous_client_;
};

ClientRegistry::ClientRegistry(LoopGroup& loops) {
  for (Loop& loop : loops) per_loop_.push_back(std::make_unique<PerLoop>(loop));
}

ClientRegistry::~ClientRegistry() = default;

bool ClientRegistry::add(Client& client, std::size_t user_limit) {
  const std::string& user = client.user();
  {
    auto& shard = users_.of(user);
    const std::lock_guard lock{shard.mutex};
    std::size_t& connections = shard.connections[user];
    if (user_limit != 0 && !user.empty() && connections >= user_limit) return false;
    if (++connections == 1) ++user_count_;
  }
  ++client_count_;
  per_loop_[client.loop().index()]->index.add(client);
  return true;
}

std::unique_ptr<ClientIndex::Alias> ClientRegistry::index_token(Client& client,
                                                                const TokenId* token) {
  if (token == nullptr) return nullptr;
  return per_loop_[client.loop().index()]->index.add_alias(client, token->jti);
}

void ClientRegistry::remove(Client& client) {
  if (!client.is_linked()) return;
  const std::string& user = client.user();
  client.unlink();
  --client_count_;

  auto& shard = users_.of(user);
  const std::lock_guard lock{shard.mutex};
  if (const auto entry = shard.connections.find(user); --entry->second == 0) {
    shard.connections.erase(entry);
    shrink_if_sparse(shard.connections);
    --user_count_;
  }
}

// A client that is still connecting can only be disconnected or banned. For the other orders it
// counts as having come later. An order that may send a client something first delivers the
// backlogs of its channels, as closing does.

Future<bool> ClientRegistry::subscribe(Loop& loop, ClientSelector whom, SubscribeOrder order) {
  return for_each(loop, std::move(whom), [what = std::move(order)](Client& client, auto& pending) {
    client.subscriptions().catch_up();
    if (client.connected()) client.own_task(subscribe_by_order(client, what, pending));
  });
}

Future<bool> ClientRegistry::unsubscribe(Loop& loop, ClientSelector whom, std::string channel) {
  auto action = [from = std::move(channel)](Client& client, auto& pending) {
    client.subscriptions().catch_up();
    if (client.connected()) client.own_task(unsubscribe_by_order(client, from, pending));
  };
  return for_each(loop, std::move(whom), std::move(action));
}

Future<bool> ClientRegistry::disconnect(Loop& loop, ClientSelector whom,
                                        proto::Disconnect disconnect) {
  return for_each(loop, std::move(whom), [why = std::move(disconnect)](Client& client, auto&) {
    client.close(why, log_reason_for(why));
  });
}

Future<bool> ClientRegistry::refresh(Loop& loop, ClientSelector whom, RefreshOrder order) {
  return for_each(loop, std::move(whom), [how = std::move(order)](Client& client, auto&) {
    client.subscriptions().catch_up();
    if (client.connected()) refresh_by_order(client, how);
  });
}

Future<bool> ClientRegistry::enforce_bans(Loop& loop, ClientSelector whom) {
  return for_each(loop, std::move(whom), [](Client& client, auto&) {
    client.subscriptions().catch_up();
    client.enforce_bans();
  });
}

Future<bool> ClientRegistry::visit(Loop& loop, ClientSelector whom,
                                   std::function<void(const Client&)> visitor) {
  return for_each(loop, std::move(whom), [call = std::move(visitor)](Client& client, auto&) {
    if (client.connected()) call(client);
  });
}

Future<bool> ClientRegistry::after_earlier_orders(Loop& loop) {
  return on_each_loop(loop, [](PerLoop& state, const std::shared_ptr<PendingOrder>& pending) {
    state.orders.add([pending] { return false; });
  });
}

Future<bool> ClientRegistry::after_earlier_closes(Loop& loop) {
  return on_each_loop(loop, std::mem_fn(&PerLoop::add_marker));
}

Future<bool> ClientRegistry::for_each(Loop& loop, ClientSelector whom, Action action) {
  const auto order = std::make_shared<const Order>(std::move(whom), std::move(action));
  return on_each_loop(loop, [order](PerLoop& state, const std::shared_ptr<PendingOrder>& pending) {
    state.orders.add(OrderWalk{state.index, order, pending});
  });
}

template <class Step>
Future<bool> ClientRegistry::on_each_loop(Loop& loop, const Step& step) {
  Future<bool> done{loop};
  const auto pending = std::make_shared<PendingOrder>(done.completion());
  for (const std::unique_ptr<PerLoop>& one : per_loop_) {
    one->loop.post([&state = *one, step, pending] { step(state, pending); });
  }
  return done;
}

}  // namespace gyre
