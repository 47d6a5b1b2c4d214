#include "server/client/outbox.hpp"

#include <chrono>
#include <string>
#include <utility>

#include "server/client/client.hpp"

namespace gyre {

void Outbox::reply(CommandId id, decltype(proto::Reply::body) body) {
  send(client_.meter().encode(client_.dialect(), proto::Reply{id, std::move(body)}));
}

void Outbox::push(std::string_view channel, decltype(proto::Push::body) body) {
  send(client_.meter().encode(
      client_.dialect(), proto::Push{.channel = std::string{channel}, .body = std::move(body)}));
}

void Outbox::send(Packet packet) {
  if (!packet) return client_.close(proto::disconnects::inappropriate_protocol, kPayloadIsNotJson);
  const std::size_t bytes = packet.bytes().size();
  if (writer_.enqueue(std::move(packet))) count_reply(bytes);
}

void Outbox::note_large_recovery() { large_recovery_at_ = client_.loop().now(); }

// An SDK reconnects when a reply or a ping has waited too long behind a large publication. Over the
// same network, the same recovery would end the same way every time.
bool Outbox::left_large_recovery_unread() const {
  constexpr std::chrono::minutes kLongestSdkTimeout{1};
  return writer_.was_blocked_at_close() &&
         client_.loop().now() < large_recovery_at_ + kLongestSdkTimeout;
}

void Outbox::hold_reply(Packet packet) {
  held_replies_.push_front(std::move(packet));
  client_.defer_work();
}

void Outbox::release_held_replies() {
  if (held_replies_.empty()) return;
  client_.subscriptions().catch_up();
  std::forward_list<Packet> replies = std::exchange(held_replies_, {});
  replies.reverse();
  for (Packet& reply : replies) send(std::move(reply));
}

// Publications are not counted, so a client that is behind on them can still unsubscribe.
void Outbox::count_reply(std::size_t bytes) {
  if (is_backed_up_ || client_.closed()) return;
  if (reply_bytes_ + bytes <= writer_.config().max_reply_bytes()) {
    reply_bytes_ += static_cast<std::uint32_t>(bytes);
    return;
  }
  reply_bytes_ = 0;
  writer_.flush();
  if (!writer_.blocked()) return;
  is_backed_up_ = true;
  client_.keep_alive().suspend();
  check_drained();
}

void Outbox::check_drained() {
  if (!is_backed_up_) return;
  if (writer_.blocked()) return writer_.when_unblocked(Waker::to<&Client::defer_work>(client_));
  is_backed_up_ = false;
  client_.keep_alive().resume();
  client_.subscriptions().wake_waiters();
}

}  // namespace gyre
