#include "server/engine/redis/router.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <utility>

#include "server/engine/redis/membership.hpp"

namespace gyre::redis {
namespace {

// Long enough not to spin on a slot that is half moved.
constexpr std::chrono::milliseconds kRetryDelay{5};

// From "MOVED 3999 10.0.0.5:6381", or the same with ASK.
std::optional<Endpoint> redirect_in(std::string_view error, const Endpoint& speaker) {
  const std::string_view address = error.substr(error.rfind(' ') + 1);
  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::uint16_t port = 0;
  std::from_chars(address.begin() + colon + 1, address.end(), port);
  if (port == 0) return std::nullopt;
  return cluster_endpoint(address.substr(0, colon), port, speaker);
}

}  // namespace

struct Router::Call {
  Request request;
  EngineCompletion<Reply> done;
  std::uint64_t number = 0;
  TimePoint deadline;
  std::optional<Endpoint> redirect;  // For the next attempt alone.
  bool asking = false;               // The slot is only on its way there.
};

Router::Router(const Dialer& dialer, const Names& names, Topology& topology)
    : dialer_{dialer}, names_{names}, topology_{topology}, in_flight_(kSlotCount) {}

void Router::call(Request request, EngineCompletion<Reply> done) {
  if (const std::size_t bytes = request.arguments.bytes().size(); bytes > kMaxRequestBytes) {
    return done(EngineError{"the call to Redis has " + std::to_string(bytes) +
                                " bytes, and the limit is " + std::to_string(kMaxRequestBytes),
                            EngineError::Kind::bad_request});
  }
  if (unanswered_bytes_ > max_unanswered_bytes()) {
    return done(EngineError{"too many calls are waiting for Redis"});
  }
  const auto call = std::make_shared<Call>(std::move(request), std::move(done), ++last_call_,
                                           dialer_.loop.now() + dialer_.config.io_timeout);
  ++unanswered_calls_;
  unanswered_bytes_ += call->request.bytes();
  held_.contains(call->request.slot) ? hold(call) : send(call);
}

void Router::send(const SharedCall& call) {
  const Request& request = call->request;
  const std::optional<Endpoint> redirect = std::exchange(call->redirect, std::nullopt);
  const Endpoint* master = redirect ? &*redirect : topology_.master_of(request.slot);
  if (master == nullptr) {
    return finish(*call,
                  EngineError{"no master is known for slot " + std::to_string(request.slot)});
  }

  ++in_flight_[request.slot];
  send_to(master_at(*master), call);
}

void Router::send_to(Master& master, const SharedCall& call) {
  if (!master.identified()) {
    return master.identify([this, call, &master](const EngineResult<Done>& identified) {
      identified ? send_to(master, call) : on_reply(call, master, identified.error());
    });
  }

  Link& link = master.link();
  if (std::exchange(call->asking, false)) link.send({"ASKING"}, [](const auto& /*reply*/) {});
  auto done = [this, call, &master](EngineResult<Reply> reply) {
    on_reply(call, master, std::move(reply));
  };
  const Request& request = call->request;
  if (request.script == nullptr) return link.send(request.arguments, std::move(done));
  master.run(*request.script, request.arguments, std::move(done));
  if (request.feed_bytes > 0) master.on_published();
}

void Router::on_reply(const SharedCall& call, Master& master, EngineResult<Reply> reply) {
  --in_flight_[call->request.slot];
  if (reply && reply->is_error() && prepare_retry(*call, master.link(), *reply)) return hold(call);
  reply = unless_refused(std::move(reply));
  if (reply && call->request.feed_bytes > 0 && master.membership() != nullptr) {
    master.membership()->on_acknowledged(master);
  }
  finish(*call, std::move(reply));
}

bool Router::prepare_retry(Call& call, Link& link, const Reply& error) {
  const std::string_view code = error_code(error);
  if (code == "NOSCRIPT") link.forget_scripts();
  if (code != "MOVED" && code != "ASK") return code == "NOSCRIPT" || code == "TRYAGAIN";

  call.redirect = redirect_in(error.text(), link.endpoint());
  if (!call.redirect) return false;
  call.asking = code == "ASK";
  if (!call.asking) topology_.move(call.request.slot, *call.redirect);
  return true;
}

void Router::hold(const SharedCall& call) {
  held_[call->request.slot].emplace(call->number, call);
  if (!release_.pending()) dialer_.loop.schedule(release_, kRetryDelay);
}

// A slot's calls go again once none of them is in flight, since those may come back too.
void Router::release_held() {
  std::vector<SharedCall> released;
  std::erase_if(held_, [&](const auto& slot) {
    if (in_flight_[slot.first] > 0) return false;
    for (const auto& [number, call] : slot.second) released.push_back(call);
    return true;
  });
  if (!held_.empty()) dialer_.loop.schedule(release_, kRetryDelay);

  const TimePoint now = dialer_.loop.now();
  for (const SharedCall& call : released) {
    if (now < call->deadline) {
      send(call);
    } else {
      finish(*call, EngineError{"Redis was still redirecting the call after io_timeout"});
    }
  }
}

void Router::finish(Call& call, EngineResult<Reply> reply) {
  --unanswered_calls_;
  unanswered_bytes_ -= call.request.bytes();
  drains_.remove_if([&](Drain& drain) {
    if (call.number > drain.last_call || --drain.calls_left > 0) return false;
    dialer_.loop.post([done = std::move(drain.done)] { done(Done{}); });
    return true;
  });
  call.done(std::move(reply));
}

void Router::drain(Completion<Done> done) {
  if (unanswered_calls_ == 0) return done(Done{});
  drains_.push_back({last_call_, unanswered_calls_, std::move(done)});
}

Master& Router::master_at(const Endpoint& server) {
  return masters_.try_emplace(server, dialer_, names_, topology_, server).first->second;
}

bool Router::is_master(const Endpoint& server) const {
  return std::ranges::binary_search(topology_.masters(), server);
}

void Router::leave_former_masters() {
  for (auto& [server, master] : masters_) {
    if (!is_master(server)) master.link().fail("it has been replaced as master");
  }
}

void Router::prune() {
  std::erase_if(masters_, [this](const auto& entry) {
    return entry.second.idle() && !is_master(entry.first);
  });
}

}  // namespace gyre::redis
