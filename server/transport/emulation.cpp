#include "server/transport/emulation.hpp"

#include <mutex>
#include <utility>

#include "server/net/connection_budget.hpp"
#include "server/session/session.hpp"

namespace gyre {

Future<Receipt> Inboxes::deliver(Loop& loop, std::string session_id, std::string commands) {
  Future<Receipt> answer{loop};
  Loop* const home = find(session_id).loop;
  if (home == nullptr) {
    answer.completion()(Receipt::no_session);
    return answer;
  }
  home->post([this, id = std::move(session_id), input = std::move(commands),
              done = answer.completion()]() mutable {
    Inbox* const inbox = find(id).inbox;  // It may have closed since.
    if (inbox == nullptr) return done(Receipt::no_session);
    inbox->add(std::move(input), std::move(done));
  });
  return answer;
}

void Inboxes::add(std::string_view session_id, Address address) {
  auto& shard = shards_.of(session_id);
  const std::lock_guard lock{shard.mutex};
  shard.addresses.emplace(session_id, address);
}

void Inboxes::remove(std::string_view session_id) {
  auto& shard = shards_.of(session_id);
  const std::lock_guard lock{shard.mutex};
  shard.addresses.erase(session_id);
  shrink_if_sparse(shard.addresses);
}

Inboxes::Address Inboxes::find(std::string_view session_id) {
  auto& shard = shards_.of(session_id);
  const std::lock_guard lock{shard.mutex};
  const auto found = shard.addresses.find(session_id);
  return found == shard.addresses.end() ? Address{} : found->second;
}

Inbox::Inbox(Inboxes& inboxes, Session& session, EvictingQuota& unfinished_input)
    : inboxes_{inboxes}, session_{session}, unfinished_input_{unfinished_input} {
  inboxes_.add(session_.session_id(), {&session_.loop(), this});
}

Inbox::~Inbox() {
  inboxes_.remove(session_.session_id());
  turn_all_away(Receipt::no_session);
}

void Inbox::add(std::string commands, Completion<Receipt> done) {
  waiting_bytes_ += commands.size();
  waiting_.push_back({std::move(commands), std::move(done), session_.loop().now() + kMaxWait});
  resume();

  // A request alone is bounded by emulation.max_request_body_size, which may be the greater.
  if (waiting_.size() > kMaxWaitingRequests ||
      (waiting_.size() > 1 && waiting_bytes_ > kMaxWaitingBytes)) {
    overrun("too many emulation requests are waiting for its earlier commands");
  }
}

void Inbox::resume() {
  while (!waiting_.empty() && !session_.closed() && session_.accepts_input()) {
    const Request request = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= request.commands.size();
    running_bytes_ = request.commands.size();
    session_.receive(request.commands);
    request.done(Receipt::taken);
  }
  if (session_.closed()) turn_all_away(Receipt::no_session);

  if (session_.closed() || session_.accepts_input()) running_bytes_ = 0;
  const std::size_t bytes = running_bytes_ + waiting_bytes_ + waiting_.size() * sizeof(Request);
  bytes > ConnectionBudget::kUncountedBytes ? claim_.hold(unfinished_input_, bytes)
                                            : claim_.release();

  if (waiting_.empty()) return deadline_.cancel();
  session_.loop().schedule(deadline_, waiting_.front().deadline);
}

void Inbox::on_deadline() {
  overrun("an emulation request waited too long for its earlier commands");
}

void Inbox::on_evicted() { overrun("others needed the memory of its emulation requests"); }

void Inbox::overrun(std::string_view reason) {
  turn_all_away(Receipt::overrun);
  session_.close(proto::disconnects::too_many_requests, reason);
}

void Inbox::turn_all_away(Receipt receipt) {
  for (const Request& request : waiting_) request.done(receipt);
  waiting_.clear();
  waiting_bytes_ = 0;
  claim_.release();
  deadline_.cancel();
}

}  // namespace gyre
