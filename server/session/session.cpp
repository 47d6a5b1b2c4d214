// A session's life from open to close, and what it writes.

#include "server/session/session.hpp"

#include <cassert>
#include <utility>

#include "server/auth/token_error.hpp"
#include "server/hub/hub.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/random.hpp"

namespace gyre {

namespace disconnects = proto::disconnects;

Session::Session(const SessionContext& node, Loop& loop, Writer& writer, Transport& transport,
                 TransportTraits traits, Greeting greeting)
    : node_{node},
      loop_{loop},
      writer_{writer},
      transport_{transport},
      traits_{traits},
      client_id_{random_uuid()},
      user_{std::move(greeting.user)},
      keep_alive_{
          loop, node.config.client, Waker::to<&Session::send_ping>(*this),
          traits.dialect == Dialect::one_way ? Waker{} : Waker::to<&Session::on_no_pong>(*this)} {
  node_.clients.add_pending();
  if (!greeting.headers.empty()) profile().headers.real = std::move(greeting.headers);
  if (config().stale_close_delay.count() > 0) loop_.schedule(deadline_, config().stale_close_delay);
}

Session::~Session() {
  assert(loop_.is_current());
  note_end(disconnects::connection_closed);
  tell_observer_of_end();
  node_.clients.remove(*this);
  if (pending_) node_.clients.remove_pending();
}

void Session::close(const proto::Disconnect& why, std::string_view reason) {
  assert(loop_.is_current());
  if (closed()) return;
  note_end(why);
  state_ = State::closed;
  keep_alive_.stop();
  deadline_.cancel();
  tick_.cancel();
  meter_.on_close(why);
  node_.clients.remove(*this);

  const bool routine = why == disconnects::connection_closed || why == disconnects::shutdown;
  static log::Throttled disconnected{"client disconnected"};
  disconnected.write(routine ? log::Level::debug : log::Level::info, reason,
                     {{"client", client_id_},
                      {"user", user_},
                      {"code", why.code},
                      {"reason", reason.empty() ? why.reason : reason}});

  const bool deaf = why == disconnects::connection_closed || why == disconnects::slow ||
                    why == disconnects::write_error;
  // Peers go away by the thousand, in I/O handlers, so then nothing here walks the subscriptions.
  if (!deaf) {
    tell_observer_of_end();
    catch_up();
    release_held_replies();
    for (const auto& [channel, subscription] : subscriptions_) subscription->flush_batch();
    if (traits_.disconnect_push) push({}, why);
  }
  loop_.enqueue(Work::close, teardown_);
  transport_.close(why, deaf ? Writer::Pending::drop : Writer::Pending::flush);
  if (left_large_recovery_unread()) {
    node_.clients.size_limited().add(user_, app_name(), loop_.now());
  }
  loop_.defer(settle_);
}

// An SDK reconnects when a reply or a ping has waited too long behind a large publication. On the
// same link, the same recovery would end the same way every time.
bool Session::left_large_recovery_unread() const {
  constexpr std::chrono::minutes kLongestSdkTimeout{1};
  const std::optional<TimePoint>& sent_at = known().large_recovery_at;
  return sent_at && loop_.now() < *sent_at + kLongestSdkTimeout && writer_.was_blocked_at_close();
}

void Session::note_end(const proto::Disconnect& why) {
  if (node_.observer != nullptr && connected()) profile().untold_end = why;
}

void Session::tell_observer_of_end() {
  if (!known().untold_end) return;
  for (const auto& [channel, subscription] : subscriptions_) subscription->tell_observer_of_end();
  node_.observer->on_disconnect({user_, client_id_}, *std::exchange(profile_->untold_end, {}));
}

// The first step takes the session out of its fan-outs, and the job then goes to the back of the
// queue. So when a crowd drops, its leaves are not fanned out to those who have gone too.
void Session::tear_down() {
  if (!std::exchange(detached_, true)) {
    tasks_.cancel_all();
    tell_observer_of_end();
    for (const auto& [channel, subscription] : subscriptions_) subscription->detach();
  } else {
    while (!subscriptions_.empty()) {
      subscriptions_.remove(subscriptions_.begin()->first);
      if (loop_.slice_is_over()) break;
    }
  }
  if (!subscriptions_.empty()) return loop_.enqueue(Work::close, teardown_);
  if (profile_) profile_->closed_by.reset();
}

void Session::on_writer_event(WriterEvent event) {
  switch (event) {
    case WriterEvent::slow:
      return close(disconnects::slow, "slow: more than client.queue_max_size is waiting for it");
    case WriterEvent::evicted:
      return close(disconnects::slow,
                   "slow: the node is at client.total_queue_max_size, and it was furthest behind");
    case WriterEvent::timed_out:
      return close(disconnects::write_error, "write error: it read nothing for write_timeout");
    case WriterEvent::broken:
    case WriterEvent::finished:
      return close(disconnects::connection_closed);
  }
}

void Session::on_fault(const Subscription& subscription, Subscriber::Fault fault) {
  if (fault == Subscriber::Fault::unencodable) {
    return close(disconnects::inappropriate_protocol, not_json().reason);
  }
  if (!subscription.client_side()) {
    return close(disconnects::insufficient_state,
                 "insufficient state: its server-side subscription to " +
                     quote(subscription.channel()) + " may have missed publications");
  }
  has_lost_subscription_ = true;
  loop_.defer(settle_);
}

Session::Profile& Session::profile() {
  if (!profile_) profile_ = std::make_unique<Profile>();
  return *profile_;
}

const Session::Profile& Session::known() const {
  static const Profile nothing;
  return profile_ ? *profile_ : nothing;
}

ProxyCaller Session::as_caller() const {
  return {.loop = loop_,
          .client = client_id_,
          .transport = transport_.name(),
          .format = format_of(dialect()),
          .user = user_,
          .meta = known().meta,
          .headers = known().headers,
          .max_data_bytes = settings().config.max_publication_bytes(),
          .has_left = [this] { return closed() || transport_.peer_left(); }};
}

Async<> Session::wait_for_room(std::string_view channel) {
  keep_alive_.suspend();
  co_await node_.hub.room(loop_, channel);
  keep_alive_.resume();
  co_return Done{};
}

void Session::catch_up() {
  if (!loop_.has_waiting(Work::fan_out)) return;
  for (const auto& [channel, subscription] : subscriptions_) subscription->catch_up();
}

void Session::keep(Async<> task) {
  tasks_.add(std::move(task), Waker::to<&Session::settle_soon>(*this));
}

void Session::settle() {
  if (closed()) {
    waiting_input_.reset();
    return transport_.resume_input();
  }

  tasks_.remove_finished();
  release_held_replies();
  if (backed_up_) watch_writer();
  if (std::exchange(has_lost_subscription_, false)) keep(end_lost_subscriptions());
  resume_input();
}

// One gap can end the subscriptions of every client at once.
Async<> Session::end_lost_subscriptions() {
  co_await MaybeYield{loop_, Work::close};
  if (closed()) co_return Done{};
  subscriptions_.remove_if([this](const auto& entry) {
    const auto& [channel, subscription] = entry;
    if (subscription->pending() || subscription->live()) return false;
    announce_end(channel, proto::unsubscribes::insufficient_state,
                 "insufficient state: it may have missed publications");
    return true;
  });
  co_return Done{};
}

void Session::reply(Id id, ReplyBody body) {
  send(meter_.encode(dialect(), proto::Reply{id, std::move(body)}));
}

void Session::push(std::string_view channel, PushBody body) {
  send(meter_.encode(dialect(),
                     proto::Push{.channel = std::string{channel}, .body = std::move(body)}));
}

// Tells the client and the log why the server ends a subscription. The caller removes it.
void Session::announce_end(std::string_view channel, const proto::Unsubscribe& why,
                           std::string_view reason) {
  static log::Throttled ended{"subscription ended"};
  ended.write(log::Level::info, reason,
              {{"channel", channel},
               {"client", client_id_},
               {"user", user_},
               {"code", why.code},
               {"reason", reason}});
  push(channel, why);
}

void Session::send(Packet packet) {
  if (!packet) return close(disconnects::inappropriate_protocol, not_json().reason);
  const std::size_t bytes = packet.bytes().size();
  if (writer_.enqueue(std::move(packet))) count_reply(bytes);
}

void Session::release_held_replies() {
  if (held_replies_.empty()) return;
  catch_up();
  std::size_t bytes = 0;
  for (const Packet& packet : held_replies_) bytes += packet.bytes().size();
  if (writer_.enqueue_many(held_replies_)) count_reply(bytes);
  held_replies_ = std::vector<Packet>{};
}

// Publications do not count, so a client that is behind on them can still unsubscribe.
void Session::count_reply(std::size_t bytes) {
  if (backed_up_ || closed()) return;
  if (reply_bytes_ + bytes <= writer_.config().max_reply_bytes()) {
    reply_bytes_ += static_cast<std::uint32_t>(bytes);
    return;
  }
  reply_bytes_ = 0;
  writer_.flush();
  if (!writer_.blocked()) return;
  backed_up_ = true;
  keep_alive_.suspend();
  watch_writer();
}

void Session::watch_writer() {
  if (writer_.blocked()) return writer_.when_unblocked(Waker::to<&Session::settle_soon>(*this));
  backed_up_ = false;
  keep_alive_.resume();
  subscriptions_.announce_decision();
}

void Session::send_ping() { reply(0, {}); }

void Session::on_no_pong() {
  // A client that is still reading a large message has not come to the ping yet.
  if (writer_.take_progress()) return keep_alive_.extend_deadline();
  close(disconnects::no_pong, "no pong came within client.pong_timeout");
}

}  // namespace gyre
