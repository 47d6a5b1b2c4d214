#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "server/cluster/messages.hpp"
#include "server/cluster/roster_observer.hpp"
#include "server/engine/remote.hpp"
#include "server/runtime/async.hpp"

namespace gyre::cluster {

class CompatibilityCheck;

/// Sends notices, questions and orders to the other nodes, and dispatches theirs to handlers. If
/// there is no route, the node is alone and every call succeeds at once.
///
/// Threads: handlers are added before the loops run, and are called on the home loop. broadcast(),
/// ask() and order() work on any loop, which the caller passes as `loop`. Ownership: borrows its
/// arguments, and outlives the engine.
class Peers {
 public:
  static constexpr std::chrono::seconds kAnswerTimeout{10};
  static constexpr std::size_t kMaxOpenQuestions = 65'536;

  /// Starts the channels of `routes`.
  Peers(const std::vector<ControlRoute>& routes, Loop& home, std::string node_id);
  ~Peers();

  Loop& home() const { return home_; }
  const std::string& self() const { return self_; }
  /// True if there can never be another node.
  bool alone() const { return state_ == nullptr; }

  /// Null if alone().
  CompatibilityCheck* compatibility() const;

  // Membership. Call these on the home loop.

  Async<EngineResult<Done>> join(std::string name);
  /// Announces this node again, because the others may have dropped it from their rosters.
  void rejoin();
  /// Tells the others that this node is leaving, without waiting.
  void leave();
  /// Whether that node, which must be on the roster, is still starting and so has no clients.
  bool is_starting(const std::string& id) const;

  // Handlers. They are never called for this node's own messages.

  template <class Message>
  void on_notice(std::function<void(Message)> handler) {
    on_notice_[Message::kKind] = [call = std::move(handler)](std::string_view body) {
      std::optional<Message> notice = decode<Message>(body);
      if (notice) call(std::move(*notice));
      return notice.has_value();
    };
  }

  template <class Question>
  using QuestionHandler = std::function<Async<EngineResult<typename Question::Reply>>(Question)>;

  template <class Question>
  void answer(QuestionHandler<Question> handler) {
    on_question_[Question::kKind] =
        std::bind_front(run_question_handler<Question>, std::move(handler));
  }

  template <class Order>
  using OrderHandler = std::function<Async<EngineResult<Done>>(Order)>;

  /// `handler` is called once for each order, however often the order is repeated. An order that
  /// arrives late does not apply to connections that were made after it was given.
  template <class Order>
  void on_order(OrderHandler<Order> handler) {
    on_question_[Order::kKind] =
        std::bind_front(&Peers::run_order_handler<Order>, this, std::move(handler));
  }

  /// Borrows `observer`.
  void observe(RosterObserver& observer);

  // Sending.

  /// Completes when the engine has accepted the notice. It reaches each other node at most once.
  template <class Message>
  Async<EngineResult<Done>> broadcast(Loop& loop, const Message& notice) {
    return send_notice(loop, alone() ? Envelope{} : envelope_of(notice));
  }

  /// Succeeds when every other node on the roster has applied the order. Until then the order is
  /// repeated, for up to kAnswerTimeout. After an error, any of the nodes may have applied it.
  template <class Order>
  Async<EngineResult<Done>> order(Loop& loop, const Order& order) {
    return give(loop, alone() ? Envelope{} : envelope_of(order));
  }

  /// Yields the answers of all other nodes, or an error if any is missing. If `node` is given,
  /// yields only that node's answer, or none if it is not running.
  template <class Question>
  Async<EngineResult<std::vector<typename Question::Reply>>> ask(Loop& loop, Question question,
                                                                 std::string node = {}) {
    std::vector<typename Question::Reply> replies;
    if (alone()) co_return replies;
    auto asking = collect_answers(loop, std::move(node), envelope_of(question));
    EngineResult<Bodies> bodies = co_await asking;
    if (!bodies) co_return bodies.error();
    if constexpr (kStaysEncoded<Question>) {
      replies = std::move(*bodies);
    } else {
      for (const std::string& body : *bodies) {
        if (!replies.empty()) co_await MaybeYield{loop, Work::api};
        auto reply = decode<typename Question::Reply>(body);
        if (!reply) co_return EngineError{"a node's answer is malformed"};
        replies.push_back(std::move(*reply));
      }
    }
    co_return replies;
  }

  /// Waits for the roster to settle, and yields the ids of the other running nodes that this one
  /// has heard directly. Call it on the home loop.
  Async<EngineResult<std::vector<std::string>>> others();

  struct Member {
    std::string id;
    std::string name;
    bool can_trace = false;
  };
  /// The same nodes, without waiting for the roster to settle. Fails while this node is cut off.
  /// Call it on any loop.
  Future<EngineResult<std::vector<Member>>> members(Loop& loop);

 private:
  class State;
  using Bodies = std::vector<std::string>;

  template <class Question>
  static constexpr bool kStaysEncoded = std::is_same_v<typename Question::Reply, std::string>;

  template <class Question>
  static Async<EngineResult<std::string>> run_question_handler(
      const QuestionHandler<Question>& handler, const Envelope& envelope) {
    std::optional<Question> question = decode<Question>(envelope.body);
    if (!question) co_return EngineError{"the question is malformed"};
    auto reply = co_await handler(std::move(*question));
    if (!reply) co_return reply.error();
    if constexpr (kStaysEncoded<Question>) {
      co_return std::move(*reply);
    } else {
      co_return encode(*reply);
    }
  }

  template <class Order>
  Async<EngineResult<std::string>> run_order_handler(const OrderHandler<Order>& handler,
                                                     const Envelope& envelope) const {
    std::optional<Order> order = decode<Order>(envelope.body);
    if (!order) co_return EngineError{"the order is malformed"};
    if constexpr (requires { order->whom; }) {
      if (envelope.age_ms > 0) {
        order->whom.connected_by_ms = home_.clock().unix_millis() - envelope.age_ms;
      }
    }
    const EngineResult<Done> done = co_await handler(std::move(*order));
    if (!done) co_return done.error();
    co_return std::string{};
  }

  Async<EngineResult<Done>> give(Loop& loop, Envelope order);
  Async<EngineResult<Done>> send_notice(Loop& loop, Envelope notice);
  Future<EngineResult<Bodies>> collect_answers(Loop& loop, std::string node, Envelope question);

  Loop& home_;
  const std::string self_;
  // A notice's handler returns false if the notice is malformed.
  std::map<std::string_view, std::function<bool(std::string_view)>> on_notice_;
  std::map<std::string_view, std::function<Async<EngineResult<std::string>>(const Envelope&)>>
      on_question_;
  std::unique_ptr<State> state_;
};

}  // namespace gyre::cluster
