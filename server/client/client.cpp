#include "server/client/client.hpp"

#include <array>
#include <cassert>
#include <optional>
#include <utility>
#include <variant>

#include "server/client/rate_limits.hpp"
#include "server/client/registry.hpp"
#include "server/hub/hub.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/trace/tracer.hpp"
#include "util/strings.hpp"

namespace gyre {

namespace disconnects = proto::disconnects;

struct Client::Teardown {
  explicit Teardown(Waker take_step) : job{take_step} {}

  Timer job;
  bool is_detached = false;                           // The first step is done.
  std::optional<proto::Disconnect> unreported_cause;  // Set until the observer has been told.
  std::shared_ptr<PendingOrder> order;
  std::uint32_t code = 0;     // Of the disconnect.
  std::string traced_reason;  // Set only if a trace was running at the close.
};

Client::Client(const ClientContext& context, Loop& loop, Writer& writer, Transport& transport,
               TransportTraits traits, RequestIdentity request_identity, Waker on_progress)
    : context_{context},
      loop_{loop},
      transport_{transport},
      on_progress_{on_progress},
      traits_{traits},
      identity_{std::move(request_identity)},
      outbox_{*this, writer},
      keep_alive_{*this, settings().client, !is_one_way(dialect())} {
  context_.clients.add_pending();
}

Client::~Client() {
  assert(loop_.is_current());
  if (connected()) {
    trace_close(disconnects::connection_closed, {});
    report_disconnect(disconnects::connection_closed);
  }
  if (closed()) report_disconnect_if_due();
  context_.clients.remove(*this);
  if (!has_ever_connected_) context_.clients.remove_pending();
}

TokenBuckets& Client::token_buckets() {
  if (!token_buckets_) token_buckets_ = std::make_unique<TokenBuckets>();
  return *token_buckets_;
}

std::string Client::describe() const {
  std::string text{transport_.name()};
  text += dialect() == Dialect::protobuf ? ", protobuf" : ", json";
  const std::string app = identity_.app_name() + ' ' + identity_.app_version();
  if (!trim(app).empty()) text += ", app " + quote(trim(app));
  return text;
}

void Client::begin_connect() {
  state_ = State::connecting;
  // An order that reaches this node late still applies to the connects that had begun before it.
  connected_at_ms_ = loop_.clock().unix_millis();
}

void Client::complete_connect() {
  state_ = State::connected;
  has_ever_connected_ = true;
  context_.clients.remove_pending();
  meter_.on_connected(identity_.app_name(), identity_.app_version());
  if (context_.observer != nullptr) context_.observer->on_connect({user(), id()});
  if (traits_.pings) keep_alive_.start();
  log::debug("client connected", {{"client", id()}, {"user", user()}});
  if (context_.tracer.is_on() && context_.tracer.follows(user(), {})) {
    context_.tracer.record(
        {.kind = TraceEvent::Kind::connect, .user = user(), .client = id(), .reason = describe()});
  }
  transport_.on_connected();
}

void Client::reject_connect() {
  state_ = State::rejected;
  context_.clients.remove(*this);
}

void Client::close(const proto::Disconnect& why, std::string_view reason) {
  assert(loop_.is_current());
  if (closed()) return;
  teardown_ = std::make_unique<Teardown>(Waker::to<&Client::take_teardown_step>(*this));
  if (connected() && context_.observer != nullptr) teardown_->unreported_cause = why;
  state_ = State::closed;
  keep_alive_.stop();
  expiry_.stop();
  subscriptions_.stop_ticking();
  meter_.on_close(why);
  context_.clients.remove(*this);

  const bool is_routine = why == disconnects::connection_closed || why == disconnects::shutdown;
  static log::Throttled disconnected{"client disconnected"};
  disconnected.write(is_routine ? log::Level::debug : log::Level::info, reason,
                     {{"client", id()},
                      {"user", user()},
                      {"code", why.code},
                      {"reason", reason.empty() ? why.reason : reason}});
  trace_close(why, reason);
  teardown_->code = why.code;
  if (context_.tracer.is_on()) {
    teardown_->traced_reason = "the connection has closed: ";
    teardown_->traced_reason += reason.empty() ? why.reason : reason;
  }

  // Peers can hang up by the thousand, inside I/O handlers. So the subscriptions are walked here
  // only if the peer can still be sent something.
  const bool peer_is_reading = why != disconnects::connection_closed && why != disconnects::slow &&
                               why != disconnects::write_error;
  if (peer_is_reading) {
    report_disconnect_if_due();
    subscriptions_.catch_up();
    outbox_.release_held_replies();
    for (Subscription& subscription : subscriptions_.all()) subscription.flush_batch();
    if (traits_.disconnect_push) outbox_.push({}, why);
  }
  loop_.enqueue(Work::close, teardown_->job);
  transport_.close(why, peer_is_reading ? Writer::Pending::flush : Writer::Pending::drop);
  if (outbox_.left_large_recovery_unread()) {
    context_.clients.size_limited().add(user(), identity_.app_name(), loop_.now());
  }
  defer_work();
}

bool Client::is_tearing_down() const { return teardown_ && teardown_->job.pending(); }

void Client::hold_until_torn_down(std::shared_ptr<PendingOrder> order) {
  teardown_->order = std::move(order);
}

// The first step only takes the client out of its fan-outs, and then goes to the back of the queue.
// So when many clients drop together, their leaves are not fanned out to each other.
void Client::take_teardown_step() {
  if (!std::exchange(teardown_->is_detached, true)) {
    tasks_.cancel_all();
    report_disconnect_if_due();
    for (Subscription& subscription : subscriptions_.all()) subscription.detach();
  } else {
    subscriptions_.remove_for_one_slice(teardown_->traced_reason, teardown_->code);
  }
  if (subscriptions_.size() > 0) return loop_.enqueue(Work::close, teardown_->job);
  teardown_->order.reset();
}

void Client::report_disconnect_if_due() {
  if (const auto why = std::exchange(teardown_->unreported_cause, {})) report_disconnect(*why);
}

void Client::report_disconnect(const proto::Disconnect& why) {
  if (context_.observer == nullptr) return;
  for (Subscription& subscription : subscriptions_.all()) subscription.report_unsubscribe();
  context_.observer->on_disconnect({user(), id()}, why);
}

void Client::trace_close(const proto::Disconnect& why, std::string_view reason) const {
  if (!context_.tracer.is_on()) return;
  context_.tracer.record({.kind = TraceEvent::Kind::close,
                          .user = user(),
                          .client = id(),
                          .code = why.code,
                          .reason = reason.empty() ? why.reason : reason});
}

void Client::enforce_bans() {
  if (const auto ban = identity_.check_bans(context_.bans)) {
    return close(std::get<proto::Disconnect>(ban->for_client), ban->reason);
  }
  subscriptions_.end_revoked();
}

void Client::own_task(Async<> task) {
  tasks_.add(std::move(task), Waker::to<&Client::defer_work>(*this));
}

void Client::run_deferred_work() {
  if (closed()) return on_progress_();
  tasks_.remove_finished();
  outbox_.release_held_replies();
  outbox_.check_drained();
  subscriptions_.handle_failed_soon();
  on_progress_();
}

Async<> Client::wait_for_room(std::string_view channel) {
  keep_alive_.suspend();
  co_await context_.hub.room(loop_, channel);
  keep_alive_.resume();
  co_return Done{};
}

ProxyCaller Client::as_proxy_caller() const {
  return {.loop = loop_,
          .client = id(),
          .transport = transport_.name(),
          .format = format_of(dialect()),
          .user = user(),
          .meta = identity_.meta(),
          .headers = identity_.headers(),
          .max_data_bytes = settings().rules.max_publication_bytes(),
          .has_left = [this] { return closed() || transport_.peer_left(); }};
}

void Client::log_refusal(std::string_view method, std::string_view channel,
                         const CommandError& error) const {
  const std::uint32_t code = error.code();
  const bool is_server_fault = code == proto::errors::internal_server_error.code ||
                               code == disconnects::internal_server_error.code;
  static log::Throttled refused{"command refused"};
  refused.write(is_server_fault ? log::Level::error : log::Level::info, error.reason,
                {{"method", method},
                 {"channel", channel},
                 {"client", id()},
                 {"user", user()},
                 {"code", code},
                 {"reason", error.reason}});
  if (!context_.tracer.is_on()) return;
  const bool is_pattern = method == "subscribe" && settings().rules.is_pattern(channel);
  context_.tracer.record({.kind = TraceEvent::Kind::refusal,
                          .user = user(),
                          .client = id(),
                          .channel = channel,
                          .pattern = is_pattern ? channel : "",
                          .method = method,
                          .code = code,
                          .reason = error.reason});
}

// Each thread has its own packets, so that no two count references in the same cache line.
void Client::send_ping() {
  thread_local std::array<Packet, kDialects> pings;
  Packet& ping = pings[static_cast<std::size_t>(dialect())];
  if (!ping) ping = encode_reply(dialect(), {});
  outbox_.send(meter_.counted(metrics::Frame::server_ping, ping));
}

void Client::on_pong_timeout() {
  // A client that is still reading a large message has not come to the ping yet.
  if (writer().take_progress()) return keep_alive_.extend_deadline();
  close(disconnects::no_pong, "no pong came within client.pong_timeout");
}

}  // namespace gyre
