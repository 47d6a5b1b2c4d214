#include "server/engine/redis/router.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "server/engine/redis/publisher_registration.hpp"

namespace gyre::redis {
namespace {

// Long enough to avoid spinning on a slot that is being migrated.
constexpr std::chrono::milliseconds kRetryDelay{5};

}  // namespace

struct Router::Call {
  Request request;
  EngineCompletion<Reply> done;
  std::uint64_t number = 0;
  TimePoint deadline;
  std::optional<Endpoint> redirect;  // Applies only to the next attempt.
  bool asking = false;               // The redirect was ASK: the slot is still migrating.
};

Router::Router(const ShardEnvironment& env, const Names& names, Topology& topology)
    : env_{env}, names_{names}, topology_{topology}, in_flight_(kSlotCount) {}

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
                                           env_.loop.now() + env_.config.io_timeout);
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

  RedisConnection& connection = master.connection();
  if (std::exchange(call->asking, false)) connection.send({"ASKING"});
  auto done = [this, call, &master](EngineResult<Reply> reply) {
    on_reply(call, master, std::move(reply));
  };
  const Request& request = call->request;
  if (request.script == nullptr) return connection.send(request.arguments, std::move(done));
  master.run(*request.script, request.arguments, std::move(done));
  if (request.pubsub_bytes > 0) master.on_published();
}

void Router::on_reply(const SharedCall& call, Master& master, EngineResult<Reply> reply) {
  --in_flight_[call->request.slot];
  if (reply && reply->is_error() && prepare_retry(*call, master.connection(), *reply))
    return hold(call);
  reply = fail_on_error_reply(std::move(reply));
  if (reply && call->request.pubsub_bytes > 0 && master.registration() != nullptr) {
    master.registration()->on_acknowledged(master);
  }
  finish(*call, std::move(reply));
}

bool Router::prepare_retry(Call& call, RedisConnection& connection, const Reply& error) {
  const std::string_view code = error_code(error);
  if (code == "NOSCRIPT") connection.forget_scripts();
  if (code != "MOVED" && code != "ASK") return code == "NOSCRIPT" || code == "TRYAGAIN";

  call.redirect = parse_redirect(error.text(), connection.endpoint());
  if (!call.redirect) return false;
  call.asking = code == "ASK";
  if (!call.asking) topology_.on_slot_moved(call.request.slot, *call.redirect);
  // No node declares its patterns to a server that has no slot yet, so wait for the move to end.
  if (call.asking && call.request.reaches_patterns && !is_master(*call.redirect)) {
    call.redirect.reset();
    call.asking = false;
  }
  return true;
}

void Router::hold(const SharedCall& call) {
  held_[call->request.slot].emplace(call->number, call);
  if (!release_.pending()) env_.loop.schedule(release_, kRetryDelay);
}

// A slot's calls are resent only when none is in flight, since those may be redirected too.
void Router::release_held() {
  std::vector<SharedCall> released;
  std::erase_if(held_, [&](const auto& slot) {
    if (in_flight_[slot.first] > 0) return false;
    for (const auto& [number, call] : slot.second) released.push_back(call);
    return true;
  });
  if (!held_.empty()) env_.loop.schedule(release_, kRetryDelay);

  const TimePoint now = env_.loop.now();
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
    env_.loop.post([done = std::move(drain.done)] { done(Done{}); });
    return true;
  });
  call.done(std::move(reply));
}

void Router::drain(Completion<Done> done) {
  if (unanswered_calls_ == 0) return done(Done{});
  drains_.push_back({last_call_, unanswered_calls_, std::move(done)});
}

Master& Router::master_at(const Endpoint& server) {
  return masters_.try_emplace(server, env_, names_, topology_, server).first->second;
}

bool Router::is_master(const Endpoint& server) const {
  return std::ranges::binary_search(topology_.masters(), server);
}

void Router::disconnect_former_masters() {
  for (auto& [server, master] : masters_) {
    if (!is_master(server)) master.connection().fail("it has been replaced as master");
  }
}

void Router::prune() {
  std::erase_if(masters_, [this](const auto& entry) {
    return entry.second.idle() && !is_master(entry.first);
  });
}

}  // namespace gyre::redis
