#include "server/session/clients.hpp"

#include <deque>
#include <mutex>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "proto/codes.hpp"
#include "server/runtime/job_sequence.hpp"
#include "server/session/session.hpp"

namespace gyre {
namespace {

// For the log.
std::string_view cause_of(const proto::Disconnect& why) {
  if (why.code == proto::disconnects::connection_limit.code) {
    return "the user has connected again, and single_connection is on";
  }
  if (why.code == proto::disconnects::insufficient_state.code) {
    return "this node was cut off, and may have missed an order for it";
  }
  return "the server API disconnected it";
}

}  // namespace

struct alignas(64) Clients::Local {
  // Holds an errand until the queue for Work::close has come to it.
  struct Marker {
    Marker(std::shared_ptr<Errand> held, Waker on_turn) : errand{std::move(held)}, job{on_turn} {}

    std::shared_ptr<Errand> errand;
    Timer job;
  };

  explicit Local(Loop& own) : loop{own}, orders{own, Work::order} {}

  void add_marker(std::shared_ptr<Errand> errand) {
    markers.emplace_back(std::move(errand), Waker::to<&Local::remove_oldest_marker>(*this));
    loop.enqueue(Work::close, markers.back().job);
  }
  void remove_oldest_marker() { markers.pop_front(); }

  Loop& loop;
  SessionIndex index;
  JobSequence orders;
  std::deque<Marker> markers;
};

// What all loops share of one order.
struct Clients::Order {
  Order(ClientSelector selector, Action what)
      : whom{std::move(selector)}, action{std::move(what)} {}

  bool selects(const Session& session) const {
    return (whom.any_user || whom.user == session.user()) &&
           (whom.client.empty() || whom.client == session.client_id()) &&
           (whom.session.empty() || whom.session == session.session_id()) &&
           !spared.contains(session.client_id()) &&
           (!whom.connected_by_ms || session.connected_at_ms() <= *whom.connected_by_ms);
  }

  const ClientSelector whom;
  const Action action;
  const std::unordered_set<std::string_view> spared{whom.except.begin(), whom.except.end()};
};

// Carries an order out on one loop, one session at each call. Sessions that are added after the
// order has reached the loop are spared, so a client that reconnects at once is not closed twice.
class Clients::Walk {
 public:
  Walk(SessionIndex& index, std::shared_ptr<const Order> order, std::shared_ptr<Errand> errand)
      : index_{index}, order_{std::move(order)}, errand_{std::move(errand)} {}

  bool operator()() {
    Session* session = next_candidate();
    if (session == nullptr) return false;
    previous_ = session;
    previous_user_ = session->user();
    previous_client_ = session->client_id();
    if (SessionIndex::is_among_first(*session, added_before_) && order_->selects(*session)) {
      order_->action(*session, errand_);
      if (session->closed()) session->hold_until_torn_down(errand_);
    }
    return true;
  }

 private:
  Session* next_candidate() const {
    const ClientSelector& whom = order_->whom;
    if (!whom.token.empty()) return index_.next_with_alias(whom.token, previous_);
    if (!whom.session.empty()) return index_.next_with_alias(whom.session, previous_);
    if (whom.any_user) return index_.first_after({previous_user_, previous_client_});
    if (!whom.client.empty()) {
      return previous_ == nullptr ? index_.find({whom.user, whom.client}) : nullptr;
    }
    Session* next = index_.first_after({whom.user, previous_client_});
    return next != nullptr && next->user() == whom.user ? next : nullptr;
  }

  SessionIndex& index_;
  std::shared_ptr<const Order> order_;
  std::shared_ptr<Errand> errand_;
  std::uint64_t added_before_ = index_.added();
  const Session* previous_ = nullptr;  // Only its address is used, since it may be gone.
  std::string previous_user_;
  std::string previous_client_;
};

Clients::Clients(LoopGroup& loops) {
  for (std::size_t i = 0; i < loops.size(); ++i) {
    locals_.push_back(std::make_unique<Local>(loops[i]));
  }
}

Clients::~Clients() = default;

bool Clients::add(Session& session, std::size_t user_limit) {
  const std::string& user = session.user();
  {
    auto& shard = users_.of(user);
    const std::lock_guard lock{shard.mutex};
    std::size_t& connections = shard.connections[user];
    if (user_limit != 0 && !user.empty() && connections >= user_limit) return false;
    if (++connections == 1) ++user_count_;
  }
  ++client_count_;
  locals_[session.loop().index()]->index.add(session);
  return true;
}

std::unique_ptr<SessionIndex::Alias> Clients::index_token(Session& session, const TokenId* token) {
  if (token == nullptr) return nullptr;
  return locals_[session.loop().index()]->index.add_alias(session, token->jti);
}

void Clients::remove(Session& session) {
  if (!session.is_linked()) return;
  const std::string& user = session.user();
  session.unlink();
  --client_count_;

  auto& shard = users_.of(user);
  const std::lock_guard lock{shard.mutex};
  if (const auto entry = shard.connections.find(user); --entry->second == 0) {
    shard.connections.erase(entry);
    shrink_if_sparse(shard.connections);
    --user_count_;
  }
}

// A client whose connect is still under way can only be disconnected. For the other orders it
// counts as having come after them. An order that may tell a client something first gives it what
// waits in the backlogs of its channels, as closing does.

Future<bool> Clients::subscribe(Loop& loop, ClientSelector whom, SubscribeOrder order) {
  return for_each(loop, std::move(whom), [what = std::move(order)](Session& session, auto errand) {
    session.catch_up();
    if (session.connected()) session.order_subscribe(what, std::move(errand));
  });
}

Future<bool> Clients::unsubscribe(Loop& loop, ClientSelector whom, std::string channel) {
  return for_each(loop, std::move(whom),
                  [from = std::move(channel)](Session& session, auto errand) {
                    session.catch_up();
                    if (session.connected()) session.order_unsubscribe(from, std::move(errand));
                  });
}

Future<bool> Clients::disconnect(Loop& loop, ClientSelector whom, proto::Disconnect disconnect) {
  return for_each(loop, std::move(whom), [why = std::move(disconnect)](Session& session, auto&) {
    session.close(why, cause_of(why));
  });
}

Future<bool> Clients::refresh(Loop& loop, ClientSelector whom, RefreshOrder order) {
  return for_each(loop, std::move(whom), [how = std::move(order)](Session& session, auto&) {
    session.catch_up();
    if (session.connected()) session.order_refresh(how);
  });
}

Future<bool> Clients::enforce_bans(Loop& loop, ClientSelector whom) {
  return for_each(loop, std::move(whom), [](Session& session, auto&) {
    session.catch_up();
    session.obey_bans();
  });
}

Future<bool> Clients::visit(Loop& loop, ClientSelector whom,
                            std::function<void(const Session&)> look) {
  return for_each(loop, std::move(whom), [call = std::move(look)](Session& session, auto&) {
    if (session.connected()) call(session);
  });
}

Future<bool> Clients::after_earlier_orders(Loop& loop) {
  return on_each_loop(loop, [](Local& local, const std::shared_ptr<Errand>& errand) {
    local.orders.add([errand] { return false; });
  });
}

Future<bool> Clients::after_earlier_closes(Loop& loop) {
  return on_each_loop(loop, std::mem_fn(&Local::add_marker));
}

Future<bool> Clients::for_each(Loop& loop, ClientSelector whom, Action action) {
  const auto order = std::make_shared<const Order>(std::move(whom), std::move(action));
  return on_each_loop(loop, [order](Local& local, const std::shared_ptr<Errand>& errand) {
    local.orders.add(Walk{local.index, order, errand});
  });
}

template <class Step>
Future<bool> Clients::on_each_loop(Loop& loop, const Step& step) {
  Future<bool> answer{loop};
  const auto errand = std::make_shared<Errand>(answer.completion());
  for (const std::unique_ptr<Local>& one : locals_) {
    one->loop.post([&local = *one, step, errand] { step(local, errand); });
  }
  return answer;
}

}  // namespace gyre
