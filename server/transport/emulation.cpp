#include "server/transport/emulation.hpp"

#include <mutex>
#include <utility>

#include "server/net/connection_budget.hpp"
#include "server/session/session.hpp"

namespace gyre {

Future<EmulationStatus> EmulationInboxes::deliver(Loop& loop, std::string session_id,
                                                  std::string commands) {
  Future<EmulationStatus> status{loop};
  Loop* const home = find(session_id).loop;
  if (home == nullptr) {
    status.completion()(EmulationStatus::no_session);
    return status;
  }
  home->post([this, id = std::move(session_id), input = std::move(commands),
              done = status.completion()]() mutable {
    EmulationInbox* const inbox = find(id).inbox;  // It may have closed since.
    if (inbox == nullptr) return done(EmulationStatus::no_session);
    inbox->add(std::move(input), std::move(done));
  });
  return status;
}

void EmulationInboxes::add(std::string_view session_id, Address address) {
  auto& shard = shards_.of(session_id);
  const std::lock_guard lock{shard.mutex};
  shard.addresses.emplace(session_id, address);
}

void EmulationInboxes::remove(std::string_view session_id) {
  auto& shard = shards_.of(session_id);
  const std::lock_guard lock{shard.mutex};
  shard.addresses.erase(session_id);
  shrink_if_sparse(shard.addresses);
}

EmulationInboxes::Address EmulationInboxes::find(std::string_view session_id) {
  auto& shard = shards_.of(session_id);
  const std::lock_guard lock{shard.mutex};
  const auto found = shard.addresses.find(session_id);
  return found == shard.addresses.end() ? Address{} : found->second;
}

EmulationInbox::EmulationInbox(EmulationInboxes& inboxes, Session& session,
                               EvictingQuota& unfinished_input)
    : inboxes_{inboxes}, session_{session}, unfinished_input_{unfinished_input} {
  inboxes_.add(session_.client().transport().session_id(), {&session_.client().loop(), this});
}

EmulationInbox::~EmulationInbox() {
  inboxes_.remove(session_.client().transport().session_id());
  fail_waiting(EmulationStatus::no_session);
}

void EmulationInbox::add(std::string commands, Completion<EmulationStatus> done) {
  waiting_bytes_ += commands.size();
  waiting_.push_back(
      {std::move(commands), std::move(done), session_.client().loop().now() + kMaxWait});
  resume();

  // A single request is limited only by emulation.max_request_body_size, which may be larger.
  if (waiting_.size() > kMaxWaitingRequests ||
      (waiting_.size() > 1 && waiting_bytes_ > kMaxWaitingBytes)) {
    close_overloaded("too many emulation requests are waiting for its earlier commands");
  }
}

void EmulationInbox::resume() {
  while (!waiting_.empty() && !session_.client().closed() && session_.accepts_input()) {
    const Request request = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= request.commands.size();
    running_bytes_ = request.commands.size();
    session_.receive(request.commands);
    request.done(EmulationStatus::accepted);
  }
  if (session_.client().closed()) fail_waiting(EmulationStatus::no_session);

  if (session_.client().closed() || session_.accepts_input()) running_bytes_ = 0;
  const std::size_t bytes = running_bytes_ + waiting_bytes_ + waiting_.size() * sizeof(Request);
  bytes > ConnectionBudget::kUncountedBytes ? claim_.hold(unfinished_input_, bytes)
                                            : claim_.release();

  if (waiting_.empty()) return deadline_.cancel();
  session_.client().loop().schedule(deadline_, waiting_.front().deadline);
}

void EmulationInbox::on_deadline() {
  close_overloaded("an emulation request waited too long for its earlier commands");
}

void EmulationInbox::on_evicted() {
  close_overloaded("others needed the memory of its emulation requests");
}

void EmulationInbox::close_overloaded(std::string_view reason) {
  fail_waiting(EmulationStatus::overloaded);
  session_.client().close(proto::disconnects::too_many_requests, reason);
}

void EmulationInbox::fail_waiting(EmulationStatus status) {
  for (const Request& request : waiting_) request.done(status);
  waiting_.clear();
  waiting_bytes_ = 0;
  claim_.release();
  deadline_.cancel();
}

}  // namespace gyre
