#include "server/cluster/peers.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "server/cluster/agreement.hpp"
#include "server/cluster/jobs.hpp"
#include "server/cluster/link.hpp"
#include "server/cluster/pending_orders.hpp"
#include "server/cluster/received_orders.hpp"
#include "server/cluster/roster.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::cluster {
namespace {

// A question that is waiting for its answers.
struct Inquiry {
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

// All of it belongs to the home loop, but for Link::send().
class Peers::State final : private Link::Receiver, private RosterObserver {
 public:
  State(Peers& peers, const std::vector<ControlRoute>& routes)
      : links{make_links(routes, peers)},
        roster{links, peers.home_, peers.self_},
        agreement{links, roster, peers.home_},
        peers_{peers} {
    roster.observe(*this);
  }

  // An error if the roster cannot be trusted by the deadline.
  Async<EngineResult<Done>> settle(TimePoint deadline) {
    Alarm alarm{home_};
    while (!roster.cut_off() && home_.now() < std::min(roster.settled_at(), deadline)) {
      co_await alarm.sleep_until(std::min(roster.settled_at(), deadline));
    }
    if (!roster.cut_off() && home_.now() < deadline) co_return Done{};
    co_return EngineError{"this node is cut off from the others"};
  }

  void ask(std::string node, Envelope question, EngineCompletion<Bodies> done) {
    jobs_.keep(complete(inquire(std::move(node), std::move(question)), std::move(done)));
  }

  void give(Envelope order, EngineCompletion<Done> done) {
    order.question = ++last_question_;
    jobs_.keep(complete(pending_orders_.give(std::move(order)), std::move(done)));
  }

  Links links;
  Link& link = links.front();
  Roster roster;
  Agreement agreement;

 private:
  Links make_links(const std::vector<ControlRoute>& routes, const Peers& peers) {
    Link::Receiver& receiver = *this;
    Links made;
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

  Async<EngineResult<Bodies>> inquire(std::string node, Envelope question) {
    const TimePoint deadline = home_.now() + kAnswerTimeout;
    if (!roster.nodes().contains(node)) {
      auto settling = settle(deadline);
      if (const EngineResult<Done> settled = co_await settling; !settled) co_return settled.error();
      if (!node.empty() && !roster.nodes().contains(node)) co_return Bodies{};
    }
    if (inquiries_.size() >= kMaxOpenQuestions) {
      co_return EngineError{"65,536 questions to other nodes are open already"};
    }

    // A question to all must also come back to this node: that shows that it would hear the others.
    Inquiry inquiry{Alarm{home_}};
    for (const auto& [id, known] : roster.nodes()) {
      const bool is_asked = node.empty() ? !known.starting || id == link.self() : id == node;
      if (is_asked) inquiry.awaited.insert(id);
    }
    const std::uint64_t number = question.question = ++last_question_;
    inquiries_.emplace(number, &inquiry);
    jobs_.keep(pose(std::move(node), std::move(question)));
    if (!inquiry.error) co_await inquiry.alarm.sleep_until(deadline);
    inquiries_.erase(number);

    if (inquiry.error) co_return *inquiry.error;
    if (inquiry.awaited.empty()) co_return std::move(inquiry.answers);
    co_return EngineError{"node " + *inquiry.awaited.begin() + " did not answer within 10 s"};
  }

  // Apart from the inquiry, whose deadline may be shorter than the engine's.
  Async<> pose(std::string node, Envelope question) {
    const std::uint64_t number = question.question;
    auto sending = link.send(home_, std::move(node), std::move(question));
    const EngineResult<Done> sent = co_await sending;
    const auto open = inquiries_.find(number);
    if (!sent && open != inquiries_.end()) open->second->fail(sent.error().message);
    co_return Done{};
  }

  void on_answer(Envelope answer) {
    pending_orders_.on_answer(answer);
    const auto open = inquiries_.find(answer.question);
    if (open == inquiries_.end()) return;
    Inquiry& inquiry = *open->second;
    if (inquiry.awaited.erase(answer.from) == 0) return;
    if (!answer.error.empty()) return inquiry.fail("node " + answer.from + ": " + answer.error);
    if (answer.from != link.self()) inquiry.answers.push_back(std::move(answer.body));
    if (inquiry.awaited.empty()) inquiry.alarm.wake();
  }

  void on_departure(const std::string& id, Departure how) override {
    for (const auto& [number, inquiry] : inquiries_) {
      if (inquiry->awaited.erase(id) == 0) continue;
      if (how == Departure::silence) inquiry->fail("node " + id + " has fallen silent");
      if (inquiry->awaited.empty()) inquiry->alarm.wake();
    }
  }

  Async<> respond(std::string node, std::uint64_t number,
                  Async<EngineResult<std::string>> answering) {
    EngineResult<std::string> body = co_await answering;
    if (body && body->size() > Link::kMaxBodyBytes)
      body = EngineError{"its answer is over 128 MiB"};
    Envelope answer{.kind = std::string{kAnswerKind}, .question = number};
    if (body) {
      answer.body = std::move(*body);
    } else {
      answer.error = body.error().message;
    }

    received_orders_.complete(node, answer);
    auto sending = send_answer(std::move(node), std::move(answer));
    co_return co_await sending;
  }

  Async<> send_answer(std::string node, Envelope answer) {
    auto sending = link.send(home_, node, std::move(answer));
    const EngineResult<Done> sent = co_await sending;
    static log::Throttled unsent{"answer to a node not sent"};
    if (!sent) unsent.error({{"node", node}, {"error", sent.error().message}});
    co_return Done{};
  }

  void on_envelope(Link& route, Envelope envelope) override {
    const std::string_view kind = envelope.kind;
    if (kind == Announcement::kKind) {
      const auto announcement = decode<Announcement>(envelope.body);
      if (!announcement) return log_skipped(envelope, "malformed body");
      roster.on_announcement(route, envelope.from, *announcement);
    } else if (kind == Farewell::kKind) {
      roster.on_farewell(envelope.from);
    } else if (kind == Introduction::kKind) {
      agreement.on_introduction(route, envelope);
    } else if (kind == NodeDescription::kKind) {
      agreement.on_description(envelope);
    } else if (kind == kAnswerKind || envelope.from == link.self()) {
      on_answer(std::move(envelope));
    } else if (const auto notice = peers_.on_notice_.find(kind);
               notice != peers_.on_notice_.end()) {
      if (!notice->second(envelope.body)) log_skipped(envelope, "malformed body");
    } else if (const auto question = peers_.on_question_.find(kind);
               question != peers_.on_question_.end()) {
      if (envelope.oldest_open == 0 || received_orders_.admit(envelope)) {
        jobs_.keep(respond(envelope.from, envelope.question, question->second(envelope)));
      } else if (std::optional<Envelope> answer = received_orders_.answer_to(envelope)) {
        jobs_.keep(send_answer(envelope.from, std::move(*answer)));
      }
    } else {
      log_skipped(envelope, "unknown kind");
    }
  }

  // The other routes carry nothing that is not sent again anyway.
  void on_gap(Link& route) override {
    if (&route == &link) roster.rejoin();
  }

  Peers& peers_;
  Loop& home_ = peers_.home_;
  std::uint64_t last_question_ = 0;
  std::map<std::uint64_t, Inquiry*> inquiries_;  // They live in their coroutines.
  PendingOrders pending_orders_{link, roster, home_};
  ReceivedOrders received_orders_{home_};
  Jobs jobs_{home_};
};

Peers::Peers(const std::vector<ControlRoute>& routes, Loop& home, std::string node_id)
    : home_{home}, self_{std::move(node_id)} {
  if (!routes.empty()) state_ = std::make_unique<State>(*this, routes);
}

Peers::~Peers() = default;

Async<EngineResult<Done>> Peers::join(std::string name) {
  if (alone()) co_return Done{};
  auto joining = state_->roster.join(std::move(name));
  co_return co_await joining;
}

Agreement* Peers::agreement() const { return alone() ? nullptr : &state_->agreement; }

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
  auto settling = state_->settle(home_.now() + kAnswerTimeout);
  if (const EngineResult<Done> settled = co_await settling; !settled) co_return settled.error();
  for (const auto& [id, node] : state_->roster.nodes()) {
    if (id != state_->link.self() && !node.starting && !node.second_hand) ids.push_back(id);
  }
  co_return ids;
}

Async<EngineResult<Done>> Peers::give(Loop& loop, std::string_view kind, std::string body) {
  if (alone()) co_return Done{};
  Future<EngineResult<Done>> answer{loop};
  home_.post(
      [this, order = Envelope{.kind = std::string{kind}, .body = std::move(body)},
       done = answer.completion()]() mutable { state_->give(std::move(order), std::move(done)); });
  co_return co_await answer;
}

Async<EngineResult<Done>> Peers::broadcast(Loop& loop, std::string_view kind, std::string body) {
  if (alone()) co_return Done{};
  auto sending = state_->link.send(loop, {}, {.kind = std::string{kind}, .body = std::move(body)});
  co_return co_await sending;
}

Future<EngineResult<Peers::Bodies>> Peers::inquire(Loop& loop, std::string node,
                                                   std::string_view kind, std::string body) {
  Future<EngineResult<Bodies>> answer{loop};
  home_.post([this, to = std::move(node),
              question = Envelope{.kind = std::string{kind}, .body = std::move(body)},
              done = answer.completion()]() mutable {
    state_->ask(std::move(to), std::move(question), std::move(done));
  });
  return answer;
}

}  // namespace gyre::cluster
