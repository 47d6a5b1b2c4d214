#include "server/cluster/peers.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "server/cluster/jobs.hpp"
#include "server/cluster/link.hpp"
#include "server/cluster/roster.hpp"
#include "server/runtime/alarm.hpp"
#include "server/runtime/log_throttle.hpp"

namespace gyre::cluster {
namespace {

// A question that is waiting for its answers.
struct Inquiry {
  void fail(std::string why) {
    if (!error) error = EngineError{std::move(why)};
    alarm.ring();
  }

  Alarm alarm;
  std::set<std::string> awaited;  // Node ids.
  std::vector<std::string> answers;
  std::optional<EngineError> error;
};

}  // namespace

// All of it belongs to the home loop, but for Link::send().
class Peers::State final : private Link::Receiver {
 public:
  State(Peers& peers, ControlChannel& control, std::string node_id)
      : link{control, peers.home_, std::move(node_id), *this},
        roster{link, peers.home_, std::bind_front(&State::on_departure, this),
               [&peers] { peers.on_gap_(); }},
        peers_{peers} {}

  // An error if the roster cannot be trusted by the deadline.
  Async<EngineResult<Done>> settle(TimePoint deadline) {
    Alarm alarm{home_};
    while (!roster.cut_off() && home_.now() < std::min(roster.settled_at(), deadline)) {
      co_await alarm.until(std::min(roster.settled_at(), deadline));
    }
    if (!roster.cut_off() && home_.now() < deadline) co_return Done{};
    co_return EngineError{"this node is cut off from the others"};
  }

  void ask(std::string node, Envelope question, EngineCompletion<Bodies> done) {
    jobs_.keep(complete(inquire(std::move(node), std::move(question)), std::move(done)));
  }

  Link link;
  Roster roster;

 private:
  static Async<> complete(Async<EngineResult<Bodies>> inquiry, EngineCompletion<Bodies> done) {
    done(co_await inquiry);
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
      if (node.empty() || id == node) inquiry.awaited.insert(id);
    }
    const std::uint64_t number = question.question = ++last_question_;
    inquiries_.emplace(number, &inquiry);
    jobs_.keep(pose(std::move(node), std::move(question)));
    if (!inquiry.error) co_await inquiry.alarm.until(deadline);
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
    const auto open = inquiries_.find(answer.question);
    if (open == inquiries_.end()) return;
    Inquiry& inquiry = *open->second;
    if (inquiry.awaited.erase(answer.from) == 0) return;
    if (!answer.error.empty()) return inquiry.fail("node " + answer.from + ": " + answer.error);
    if (answer.from != link.self()) inquiry.answers.push_back(std::move(answer.body));
    if (inquiry.awaited.empty()) inquiry.alarm.ring();
  }

  void on_departure(const std::string& id, Roster::Departure how) {
    for (const auto& [number, inquiry] : inquiries_) {
      if (inquiry->awaited.erase(id) == 0) continue;
      if (how == Roster::Departure::silence) inquiry->fail("node " + id + " has fallen silent");
      if (inquiry->awaited.empty()) inquiry->alarm.ring();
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

    auto sending = link.send(home_, node, std::move(answer));
    const EngineResult<Done> sent = co_await sending;
    static log::Throttled unsent{"answer to a node not sent"};
    if (!sent) unsent.error({{"node", node}, {"error", sent.error().message}});
    co_return Done{};
  }

  void on_envelope(Envelope envelope) override {
    const std::string_view kind = envelope.kind;
    if (kind == Announcement::kKind) {
      const auto announcement = decode<Announcement>(envelope.body);
      if (!announcement) return log_skipped(envelope, "malformed body");
      roster.on_announcement(envelope.from, *announcement);
    } else if (kind == Farewell::kKind) {
      roster.on_farewell(envelope.from);
    } else if (kind == kAnswerKind || envelope.from == link.self()) {
      on_answer(std::move(envelope));
    } else if (const auto notice = peers_.on_notice_.find(kind);
               notice != peers_.on_notice_.end()) {
      if (!notice->second(envelope.body)) log_skipped(envelope, "malformed body");
    } else if (const auto question = peers_.on_question_.find(kind);
               question != peers_.on_question_.end()) {
      jobs_.keep(respond(envelope.from, envelope.question, question->second(envelope.body)));
    } else {
      log_skipped(envelope, "unknown kind");
    }
  }

  void on_gap() override { roster.rejoin(); }

  Peers& peers_;
  Loop& home_ = peers_.home_;
  std::uint64_t last_question_ = 0;
  std::map<std::uint64_t, Inquiry*> inquiries_;  // They live in their coroutines.
  Jobs jobs_{home_};
};

Peers::Peers(ControlChannel* control, Loop& home, std::string node_id) : home_{home} {
  if (control != nullptr) state_ = std::make_unique<State>(*this, *control, std::move(node_id));
}

Peers::~Peers() = default;

Async<EngineResult<Done>> Peers::join(std::string name) {
  if (alone()) co_return Done{};
  auto joining = state_->roster.join(std::move(name));
  co_return co_await joining;
}

void Peers::leave() {
  if (!alone()) state_->roster.leave();
}

Async<EngineResult<std::vector<std::string>>> Peers::others() {
  std::vector<std::string> ids;
  if (alone()) co_return ids;
  auto settling = state_->settle(home_.now() + kAnswerTimeout);
  if (const EngineResult<Done> settled = co_await settling; !settled) co_return settled.error();
  for (const auto& [id, node] : state_->roster.nodes()) {
    if (id != state_->link.self()) ids.push_back(id);
  }
  co_return ids;
}

Async<EngineResult<Done>> Peers::broadcast(Loop& loop, std::string_view kind, std::string body) {
  if (alone()) co_return Done{};
  auto sending = state_->link.send(loop, {}, {.kind = std::string{kind}, .body = std::move(body)});
  co_return co_await sending;
}

Answer<EngineResult<Peers::Bodies>> Peers::inquire(Loop& loop, std::string node,
                                                   std::string_view kind, std::string body) {
  Answer<EngineResult<Bodies>> answer{loop};
  home_.post([this, to = std::move(node),
              question = Envelope{.kind = std::string{kind}, .body = std::move(body)},
              done = answer.completion()]() mutable {
    state_->ask(std::move(to), std::move(question), std::move(done));
  });
  return answer;
}

}  // namespace gyre::cluster
