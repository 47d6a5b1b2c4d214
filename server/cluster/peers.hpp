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

class Agreement;

/// The other nodes: telling them, asking them, and hearing what they tell and ask. Without a
/// route there are none, and every call succeeds at once.
///
/// Threads: handlers are added before the loops run, and called on the home loop. tell(), ask()
/// and order() work on any loop, which is `loop`. Ownership: borrows its arguments; outlives the
/// engine.
class Peers {
 public:
  static constexpr std::chrono::seconds kAnswerTimeout{10};
  static constexpr std::size_t kMaxOpenQuestions = 65'536;

  /// Starts the channels of `routes`.
  Peers(const std::vector<ControlRoute>& routes, Loop& home, std::string node_id);
  ~Peers();

  Loop& home() const { return home_; }
  const std::string& self() const { return self_; }
  /// Whether there can never be another node.
  bool alone() const { return state_ == nullptr; }

  /// Null if alone().
  Agreement* agreement() const;

  // On the home loop.

  Async<EngineResult<Done>> join(std::string name);
  /// Announces this node anew, because others may have forgotten it.
  void rejoin();
  /// Tells the others, and does not wait.
  void leave();
  /// Whether that node, which is on the roster, has no clients yet.
  bool is_starting(const std::string& id) const;

  // Handlers. None hears this node's own messages.

  template <class Notice>
  void on(std::function<void(Notice)> handler) {
    on_notice_[Notice::kKind] = [call = std::move(handler)](std::string_view body) {
      std::optional<Notice> notice = decode<Notice>(body);
      if (notice) call(std::move(*notice));
      return notice.has_value();
    };
  }

  template <class Question>
  using Answerer = std::function<Async<EngineResult<typename Question::Reply>>(Question)>;

  template <class Question>
  void answer(Answerer<Question> handler) {
    on_question_[Question::kKind] = std::bind_front(answer_by<Question>, std::move(handler));
  }

  template <class Order>
  using Executor = std::function<Async<EngineResult<Done>>(Order)>;

  /// `handler` is called once for an order, however often that is repeated. An order that comes
  /// late spares the connections that were made after it was given.
  template <class Order>
  void obey(Executor<Order> handler) {
    on_question_[Order::kKind] = std::bind_front(&Peers::obey_by<Order>, this, std::move(handler));
  }

  /// Borrows `observer`.
  void observe(RosterObserver& observer);

  // Calls.

  /// To all others. Ends when the engine has the notice; it reaches each node at most once.
  template <class Notice>
  Async<EngineResult<Done>> tell(Loop& loop, const Notice& notice) {
    return broadcast(loop, Notice::kKind, alone() ? std::string{} : encode(notice));
  }

  /// Succeeds once every other node on the roster has carried the order out. Until then the order
  /// is repeated, for up to kAnswerTimeout. After an error, any of them may have carried it out.
  template <class Order>
  Async<EngineResult<Done>> order(Loop& loop, const Order& order) {
    return give(loop, Order::kKind, alone() ? std::string{} : encode(order));
  }

  /// The answers of all others, or an error if any is missing. With a `node`, that one's answer
  /// only, or none if it is not running.
  template <class Question>
  Async<EngineResult<std::vector<typename Question::Reply>>> ask(Loop& loop, Question question,
                                                                 std::string node = {}) {
    std::vector<typename Question::Reply> replies;
    if (alone()) co_return replies;
    auto asking = inquire(loop, std::move(node), Question::kKind, encode(question));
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

  /// The ids of the running nodes that this one has heard, once that is known. On the home loop.
  Async<EngineResult<std::vector<std::string>>> others();

 private:
  class State;
  using Bodies = std::vector<std::string>;

  template <class Question>
  static constexpr bool kStaysEncoded = std::is_same_v<typename Question::Reply, std::string>;

  template <class Question>
  static Async<EngineResult<std::string>> answer_by(const Answerer<Question>& handler,
                                                    const Envelope& envelope) {
    std::optional<Question> question = decode<Question>(envelope.body);
    if (!question) co_return EngineError{"the question is malformed"};
    auto answering = handler(std::move(*question));
    auto reply = co_await answering;
    if (!reply) co_return reply.error();
    if constexpr (kStaysEncoded<Question>) {
      co_return std::move(*reply);
    } else {
      co_return encode(*reply);
    }
  }

  template <class Order>
  Async<EngineResult<std::string>> obey_by(const Executor<Order>& handler,
                                           const Envelope& envelope) const {
    std::optional<Order> order = decode<Order>(envelope.body);
    if (!order) co_return EngineError{"the order is malformed"};
    if constexpr (requires { order->whom; }) {
      if (envelope.age_ms > 0) {
        order->whom.connected_by_ms = home_.clock().unix_millis() - envelope.age_ms;
      }
    }
    auto obeying = handler(std::move(*order));
    if (const EngineResult<Done> done = co_await obeying; !done) co_return done.error();
    co_return std::string{};
  }

  Async<EngineResult<Done>> give(Loop& loop, std::string_view kind, std::string body);
  Async<EngineResult<Done>> broadcast(Loop& loop, std::string_view kind, std::string body);
  Future<EngineResult<Bodies>> inquire(Loop& loop, std::string node, std::string_view kind,
                                       std::string body);

  Loop& home_;
  const std::string self_;
  std::map<std::string_view, std::function<bool(std::string_view)>>
      on_notice_;  // False: malformed.
  std::map<std::string_view, std::function<Async<EngineResult<std::string>>(const Envelope&)>>
      on_question_;
  std::unique_ptr<State> state_;
};

}  // namespace gyre::cluster
