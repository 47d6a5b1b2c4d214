// An order is a question to all nodes. Each answers once it has carried the order out, with an
// empty body or an error. The sender carries it out at once. The order succeeds when every node on
// the roster has answered or said farewell, and the order has come back to the sender.
//
// - It is repeated after 1, 3 and 7 s, at once when a node that has not answered is new or a
//   newcomer, and every 0.1 s while the broker refuses it. A repeat has `age_ms`, so that its
//   receiver spares younger connections.
// - It is carried out once, because a node keeps its answers from the sender's `oldest_open` on,
//   and ignores orders below that.
// - It fails after 10 s, if a node is forgotten meanwhile or has another protocol version, if the
//   broker has refused it for 2 s, or if 65,536 are pending.
// - If nothing went wrong but that a node has answered with an error, the failure is permanent. A
//   consumer would otherwise repeat the order for as long as that node has the connection.

#include "server/cluster/pending_orders.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "server/runtime/alarm.hpp"

namespace gyre::cluster {
namespace {

// A node that reconnects to the broker announces that, and the order is then repeated at once. The
// timer covers losses that nobody notices. Its delay doubles each time.
constexpr std::chrono::seconds kFirstRepeatPause{1};
constexpr std::chrono::milliseconds kPauseAfterRefusal{100};

}  // namespace

struct PendingOrders::Pending {
  void note_error(std::string why) {
    if (!error) error = EngineError{std::move(why)};
  }

  Alarm alarm;
  std::set<std::string> awaited;  // Node ids.
  // The first error. The order is still repeated for the nodes that may yet apply it.
  std::optional<EngineError> error;
  std::optional<EngineError> rejection;  // The first error that a node has answered with.
  bool abandoned = false;

  bool sending = false;
  TimePoint repeat_at;
  Duration pause = kFirstRepeatPause;
  std::optional<TimePoint> refused_since;
};

PendingOrders::PendingOrders(NodeMessenger& messenger, Roster& roster, Loop& home)
    : messenger_{messenger}, roster_{roster}, home_{home} {
  roster.observe(*this);
}

Async<EngineResult<Done>> PendingOrders::give(Envelope order) {
  if (roster_.cut_off()) co_return EngineError{"this node is cut off from the others"};
  if (pending_.size() >= kMaxPending) {
    co_return EngineError{"65,536 orders to other nodes are pending already"};
  }
  Pending pending{Alarm{home_}};
  for (const auto& [id, node] : roster_.nodes()) await_node(pending, id);
  pending_.emplace(order.question, &pending);

  // Until the roster has settled, a running node may still be missing from it.
  const auto is_complete = [&] {
    return pending.awaited.empty() && home_.now() >= roster_.settled_at();
  };
  const TimePoint given = home_.now();
  const TimePoint deadline = given + kTimeout;
  while (!is_complete() && !pending.abandoned && home_.now() < deadline) {
    if (pending.awaited.empty()) {
      co_await pending.alarm.sleep_until(std::min(roster_.settled_at(), deadline));
    } else if (pending.sending) {
      co_await pending.alarm.sleep_until(deadline);
    } else if (home_.now() < pending.repeat_at) {
      co_await pending.alarm.sleep_until(std::min(pending.repeat_at, deadline));
    } else {
      pending.sending = true;
      pending.repeat_at = home_.now() + std::exchange(pending.pause, 2 * pending.pause);
      order.oldest_open = pending_.begin()->first;
      order.age_ms = (home_.now() - given) / std::chrono::milliseconds{1};
      scope_.spawn(send(order));
    }
  }
  pending_.erase(order.question);

  if (pending.error) co_return *pending.error;
  if (is_complete() && pending.rejection) co_return *pending.rejection;
  if (is_complete()) co_return Done{};
  if (pending.awaited.empty()) co_return EngineError{"the link to the broker keeps breaking"};
  co_return EngineError{"node " + *pending.awaited.begin() +
                        " did not acknowledge the order within 10 s"};
}

void PendingOrders::await_node(Pending& pending, const std::string& id) const {
  const Roster::Node& node = roster_.nodes().at(id);
  if (node.starting && id != messenger_.self()) return;
  if (node.protocol == kProtocolVersion) {
    pending.awaited.insert(id);
  } else {
    pending.note_error("node " + id + " speaks another version of the node protocol");
  }
}

// This is a coroutine of its own because give() may time out before the engine's call does.
Async<> PendingOrders::send(Envelope order) {
  const std::uint64_t number = order.question;
  auto sending = messenger_.send(home_, {}, std::move(order));
  const EngineResult<Done> sent = co_await sending;
  const auto found = pending_.find(number);
  if (found == pending_.end()) co_return Done{};

  Pending& pending = *found->second;
  pending.sending = false;
  pending.alarm.wake();
  if (sent) {
    pending.refused_since.reset();
    co_return Done{};
  }
  pending.repeat_at = home_.now() + kPauseAfterRefusal;
  pending.pause = kFirstRepeatPause;
  if (!pending.refused_since) pending.refused_since = home_.now();
  if (home_.now() - *pending.refused_since >= kMaxRefusal) {
    pending.note_error(sent.error().message);
    pending.abandoned = true;
  }
  co_return Done{};
}

void PendingOrders::on_answer(const Envelope& answer) {
  const auto found = pending_.find(answer.question);
  if (found == pending_.end()) return;
  Pending& pending = *found->second;
  if (pending.awaited.erase(answer.from) == 0) return;
  if (!answer.error.empty() && !pending.rejection) {
    pending.rejection =
        EngineError{"node " + answer.from + ": " + answer.error, EngineError::Kind::bad_request};
  }
  if (pending.awaited.empty()) pending.alarm.wake();
}

void PendingOrders::on_arrival(const std::string& id) {
  for (const auto& [number, pending] : pending_) await_node(*pending, id);
  on_rejoin(id);
}

// That node may have missed the order. If it is this node, it may have missed acknowledgements.
void PendingOrders::on_rejoin(const std::string& id) {
  for (const auto& [number, pending] : pending_) {
    if (id != messenger_.self() && !pending->awaited.contains(id)) continue;
    pending->repeat_at = {};
    pending->pause = kFirstRepeatPause;
    pending->alarm.wake();
  }
}

void PendingOrders::on_departure(const std::string& id, Departure how) {
  for (const auto& [number, pending] : pending_) {
    if (pending->awaited.erase(id) == 0) continue;
    if (how == Departure::silence) pending->note_error("node " + id + " has fallen silent");
    if (pending->awaited.empty()) pending->alarm.wake();
  }
}

}  // namespace gyre::cluster
