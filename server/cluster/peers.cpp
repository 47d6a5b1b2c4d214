#include "server/cluster/peers.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "server/cluster/async_scope.hpp"
#include "server/cluster/compatibility_check.hpp"
#include "server/cluster/node_messenger.hpp"
#include "server/cluster/pending_orders.hpp"
#include "server/cluster/received_orders.hpp"
#include "server/cluster/roster.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::cluster {
namespace {

constexpr const char* kCutOff = "this node is cut off from the others";

// A question that is waiting for its answers.
struct OpenQuestion {
  void fail(std::string why) {
    if (!error) error = EngineError{std::move(why)};
    alarm.wake();
  }

  Alarm alarm;
  std::set<std::string> awaited;  // Node ids.
  std::vector<std::string> answers;
  std::optional<EngineError> error;
};

}  // namespace

// Everything here belongs to the home loop, except for NodeMessenger::send().
class Peers::State final : private NodeMessenger::Receiver, private RosterObserver {
 public:
  State(Peers& peers, const std::vector<ControlRoute>& routes)
      : messengers{make_messengers(routes, peers)},
        roster{messengers, peers.home_, peers.self_},
        compatibility{messengers, roster, peers.home_},
        peers_{peers} {
    roster.observe(*this);
  }

  // Waits until the roster lists all running nodes. Fails if that is not so by the deadline.
  Async<EngineResult<Done>> wait_for_roster(TimePoint deadline) {
    Alarm alarm{home_};
    while (!roster.cut_off() && home_.now() < std::min(roster.settled_at(), deadline)) {
      co_await alarm.sleep_until(std::min(roster.settled_at(), deadline));
    }
    if (!roster.cut_off() && home_.now() < deadline) co_return Done{};
    co_return EngineError{kCutOff};
  }

  std::vector<Member> members() const {
    std::vector<Member> running;
    for (const auto& [id, node] : roster.nodes()) {
      if (id == messenger.self() || node.starting || node.indirect) continue;
      running.push_back({id, node.name, node.can_trace});
    }
    return running;
  }

  void ask(std::string node, Envelope question, EngineCompletion<Bodies> done) {
    scope_.spawn(complete(collect_answers(std::move(node), std::move(question)), std::move(done)));
  }

  void give(Envelope order, EngineCompletion<Done> done) {
    order.question = ++last_question_;
    scope_.spawn(complete(pending_orders_.give(std::move(order)), std::move(done)));
  }

  NodeMessengers messengers;
  NodeMessenger& messenger = messengers.front();
  Roster roster;
  CompatibilityCheck compatibility;

 private:
  NodeMessengers make_messengers(const std::vector<ControlRoute>& routes, const Peers& peers) {
    NodeMessenger::Receiver& receiver = *this;
    NodeMessengers made;
    for (const ControlRoute& route : routes) {
      made.emplace_back(route, peers.home_, peers.self_, receiver);
    }
    return made;
  }

  template <class T>
  static Async<> complete(Async<T> call, Completion<T> done) {
    done(co_await call);
    co_return Done{};
  }

  Async<EngineResult<Bodies>> collect_answers(std::string node, Envelope question) {
    const TimePoint deadline = home_.now() + kAnswerTimeout;
    if (!roster.nodes().contains(node)) {
      const EngineResult<Done> settled = co_await wait_for_roster(deadline);
      if (!settled) co_return settled.error();
      if (!node.empty() && !roster.nodes().contains(node)) co_return Bodies{};
    }
    if (open_questions_.size() >= kMaxOpenQuestions) {
      co_return EngineError{"65,536 questions to other nodes are open already"};
    }

    // A question to all must come back to this node too, which proves that it can hear the others.
    OpenQuestion open_question{Alarm{home_}};
    for (const auto& [id, known] : roster.nodes()) {
      const bool is_asked = node.empty() ? !known.starting || id == messenger.self() : id == node;
      if (is_asked) open_question.awaited.insert(id);
    }
    const std::uint64_t number = question.question = ++last_question_;
    open_questions_.emplace(number, &open_question);
    scope_.spawn(send_question(std::move(node), std::move(question)));
    if (!open_question.error) co_await open_question.alarm.sleep_until(deadline);
    open_questions_.erase(number);

    if (open_question.error) co_return *open_question.error;
    if (open_question.awaited.empty()) co_return std::move(open_question.answers);
    co_return EngineError{"node " + *open_question.awaited.begin() + " did not answer within 10 s"};
  }

  // This is a coroutine of its own because the question may time out before the engine's call does.
  Async<> send_question(std::string node, Envelope question) {
    const std::uint64_t number = question.question;
    const EngineResult<Done> sent =
        co_await messenger.send(home_, std::move(node), std::move(question));
    const auto open = open_questions_.find(number);
    if (!sent && open != open_questions_.end()) open->second->fail(sent.error().message);
    co_return Done{};
  }

  void on_answer(Envelope answer) {
    pending_orders_.on_answer(answer);
    const auto open = open_questions_.find(answer.question);
    if (open == open_questions_.end()) return;
    OpenQuestion& open_question = *open->second;
    if (open_question.awaited.erase(answer.from) == 0) return;
    if (!answer.error.empty())
      return open_question.fail("node " + answer.from + ": " + answer.error);
    if (answer.from != messenger.self()) open_question.answers.push_back(std::move(answer.body));
    if (open_question.awaited.empty()) open_question.alarm.wake();
  }

  void on_departure(const std::string& id, Departure how) override {
    for (const auto& [number, open_question] : open_questions_) {
      if (open_question->awaited.erase(id) == 0) continue;
      if (how == Departure::silence) open_question->fail("node " + id + " has fallen silent");
      if (open_question->awaited.empty()) open_question->alarm.wake();
    }
  }

  Async<> respond(std::string node, std::uint64_t number,
                  Async<EngineResult<std::string>> answering) {
    EngineResult<std::string> body = co_await answering;
    if (body && body->size() > NodeMessenger::kMaxBodyBytes)
      body = EngineError{"its answer is over 128 MiB"};
    Envelope answer{.kind = std::string{kAnswerKind}, .question = number};
    if (body) {
      answer.body = std::move(*body);
    } else {
      answer.error = body.error().message;
    }

    received_orders_.complete(node, answer);
    co_return co_await send_answer(std::move(node), std::move(answer));
  }

  Async<> send_answer(std::string node, Envelope answer) {
    const EngineResult<Done> sent = co_await messenger.send(home_, node, std::move(answer));
    static log::Throttled unsent{"answer to a node not sent"};
    if (!sent) unsent.error({{"node", node}, {"error", sent.error().message}});
    co_return Done{};
  }

  void on_envelope(NodeMessenger& route, Envelope envelope) override {
    const std::string_view kind = envelope.kind;
    if (kind == Announcement::kKind) {
      const auto announcement = decode<Announcement>(envelope.body);
      if (!announcement) return log_skipped(envelope, "malformed body");
      roster.on_announcement(route, envelope.from, *announcement);
    } else if (kind == Farewell::kKind) {
      roster.on_farewell(envelope.from);
    } else if (kind == Introduction::kKind) {
      compatibility.on_introduction(route, envelope);
    } else if (kind == NodeDescription::kKind) {
      compatibility.on_description(envelope);
    } else if (kind == kAnswerKind || envelope.from == messenger.self()) {
      on_answer(std::move(envelope));
    } else if (const auto notice = peers_.on_notice_.find(kind);
               notice != peers_.on_notice_.end()) {
      if (!notice->second(envelope.body)) log_skipped(envelope, "malformed body");
    } else if (const auto question = peers_.on_question_.find(kind);
               question != peers_.on_question_.end()) {
      if (envelope.oldest_open == 0 || received_orders_.admit(envelope)) {
        scope_.spawn(respond(envelope.from, envelope.question, question->second(envelope)));
      } else if (std::optional<Envelope> answer = received_orders_.answer_to(envelope)) {
        scope_.spawn(send_answer(envelope.from, std::move(*answer)));
      }
    } else {
      log_skipped(envelope, "unknown kind");
    }
  }

  // Whatever the other routes carry is sent periodically, so a gap there needs no action.
  void on_gap(NodeMessenger& route) override {
    if (&route == &messenger) roster.rejoin();
  }

  Peers& peers_;
  Loop& home_ = peers_.home_;
  std::uint64_t last_question_ = 0;
  std::map<std::uint64_t, OpenQuestion*> open_questions_;  // Their coroutines own them.
  PendingOrders pending_orders_{messenger, roster, home_};
  ReceivedOrders received_orders_{home_};
  AsyncScope scope_{home_};
};

Peers::Peers(const std::vector<ControlRoute>& routes, Loop& home, std::string node_id)
    : home_{home}, self_{std::move(node_id)} {
  if (!routes.empty()) state_ = std::make_unique<State>(*this, routes);
}

Peers::~Peers() = default;

Async<EngineResult<Done>> Peers::join(std::string name) {
  if (alone()) co_return Done{};
  co_return co_await state_->roster.join(std::move(name));
}

CompatibilityCheck* Peers::compatibility() const {
  return alone() ? nullptr : &state_->compatibility;
}

void Peers::observe(RosterObserver& observer) {
  if (!alone()) state_->roster.observe(observer);
}

void Peers::rejoin() {
  if (!alone()) state_->roster.rejoin();
}

void Peers::leave() {
  if (!alone()) state_->roster.leave();
}

bool Peers::is_starting(const std::string& id) const {
  return state_->roster.nodes().at(id).starting;
}

Async<EngineResult<std::vector<std::string>>> Peers::others() {
  std::vector<std::string> ids;
  if (alone()) co_return ids;
  const EngineResult<Done> settled = co_await state_->wait_for_roster(home_.now() + kAnswerTimeout);
  if (!settled) co_return settled.error();
  for (Member& member : state_->members()) ids.push_back(std::move(member.id));
  co_return ids;
}

Future<EngineResult<std::vector<Peers::Member>>> Peers::members(Loop& loop) {
  Future<EngineResult<std::vector<Member>>> future{loop};
  home_.post([this, done = future.completion()] {
    if (alone()) return done(std::vector<Member>{});
    if (state_->roster.cut_off()) return done(EngineError{kCutOff});
    done(state_->members());
  });
  return future;
}

Async<EngineResult<Done>> Peers::give(Loop& loop, Envelope order) {
  if (alone()) co_return Done{};
  Future<EngineResult<Done>> future{loop};
  home_.post([this, envelope = std::move(order), done = future.completion()]() mutable {
    state_->give(std::move(envelope), std::move(done));
  });
  co_return co_await future;
}

Async<EngineResult<Done>> Peers::send_notice(Loop& loop, Envelope notice) {
  if (alone()) co_return Done{};
  auto sending = state_->messenger.send(loop, {}, std::move(notice));
  co_return co_await sending;
}

Future<EngineResult<Peers::Bodies>> Peers::collect_answers(Loop& loop, std::string node,
                                                           Envelope question) {
  Future<EngineResult<Bodies>> future{loop};
  home_.post([this, to = std::move(node), envelope = std::move(question),
              done = future.completion()]() mutable {
    state_->ask(std::move(to), std::move(envelope), std::move(done));
  });
  return future;
}

}  // namespace gyre::cluster
