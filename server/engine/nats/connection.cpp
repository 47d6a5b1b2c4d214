#include "server/engine/nats/connection.hpp"

#include <algorithm>
#include <utility>

#include "server/runtime/asio_reactor.hpp"
#include "server/runtime/log.hpp"

namespace gyre::nats {
namespace {

constexpr const char* kNotNats = "the server does not speak the NATS protocol";

// One large message must not leave a large buffer behind.
void release_if_large(std::string& buffer) {
  constexpr std::size_t kKept = std::size_t{1} << 20;
  if (buffer.capacity() > kKept && buffer.size() < buffer.capacity() / 4) buffer.shrink_to_fit();
}

}  // namespace

NatsConnection::NatsConnection(Loop& loop, Options options, Listener& listener)
    : loop_{loop},
      options_{std::move(options)},
      listener_{&listener},
      socket_{std::make_shared<OutboundConnection>(io_context_of(loop))} {}

OutboundConnection::Callback NatsConnection::then(void (NatsConnection::*step)(std::size_t)) {
  return [self = shared_from_this(), step](const OutboundConnection::Result& result) {
    if (self->closed()) return;
    if (!result) return self->fail(result.error().message + self->activity());
    (self.get()->*step)(*result);
  };
}

std::string NatsConnection::activity() const {
  switch (stage_) {
    case Stage::resolving:
      return " while resolving the host name";
    case Stage::connecting:
      return " while connecting";
    case Stage::greeting:
      return " while waiting for the server's greeting";
    case Stage::securing:
      return " while negotiating TLS";
    case Stage::logging_in:
      return " while logging in";
    case Stage::ready:
      break;
  }
  return {};
}

void NatsConnection::dial(Resolver& resolver) {
  loop_.schedule(dial_timer_, options_.dial_timeout);
  // The result may come at once, and a failure would release this object.
  const auto self = shared_from_this();
  resolver.resolve(options_.server.host, lookup_, [this](const DnsResult& addresses) {
    if (!addresses) return fail(addresses.error().message);
    stage_ = Stage::connecting;
    socket_->connect(*addresses, options_.server.port, then(&NatsConnection::on_connected));
  });
}

void NatsConnection::on_connected(std::size_t /*size*/) {
  stage_ = Stage::greeting;
  read();
}

void NatsConnection::on_greeting() {
  const bool wanted = options_.tls || options_.server.tls;
  if (!wanted && !info_.tls_required) return log_in(0);
  if (!info_.tls_required && !info_.tls_available) return fail("the server does not offer TLS");

  stage_ = Stage::securing;
  socket_->start_tls(options_.tls ? options_.tls : system_tls_context(), options_.server.host,
                     then(&NatsConnection::log_in));
}

void NatsConnection::log_in(std::size_t /*size*/) {
  stage_ = Stage::logging_in;
  append_connect(options_.server, options_.client_name, queued_);
  queued_ += kPing;
  flush();
  read();
}

void NatsConnection::publish(std::string_view subject, std::string_view payload,
                             EngineCompletion<Done> done) {
  // The server would close the connection.
  if (payload.size() > info_.max_payload) {
    return done(EngineError{"the message has " + std::to_string(payload.size()) +
                                " bytes, and the NATS server's max_payload is " +
                                std::to_string(info_.max_payload),
                            EngineError::Kind::bad_request});
  }
  append_publish(subject, payload, queued_);
  confirm(std::move(done));
}

void NatsConnection::subscribe(std::string_view subject, Sid sid, EngineCompletion<Done> done) {
  append_subscribe(subject, sid, queued_);
  confirm(std::move(done));
}

void NatsConnection::unsubscribe(Sid sid) {
  append_unsubscribe(sid, queued_);
  flush_soon();
}

void NatsConnection::confirm(EngineCompletion<Done> done) {
  queued_ += kPing;
  calls_.push_back({loop_.now(), std::move(done)});
  if (!answer_timer_.pending()) loop_.schedule(answer_timer_, kAnswerTimeout);
  flush_soon();
}

void NatsConnection::read() { socket_->read(chunk_, then(&NatsConnection::on_read)); }

void NatsConnection::on_read(std::size_t size) {
  if (size == 0) return fail("the server closed the connection" + activity());
  last_read_at_ = loop_.now();
  input_.append(chunk_.data(), size);

  std::string_view rest = input_;
  while (!closed()) {
    const Frame frame = take_frame(rest);
    if (frame.kind == Frame::Kind::incomplete) {
      input_.erase(0, input_.size() - rest.size());
      release_if_large(input_);
      return stage_ == Stage::ready ? read_when_room() : read();
    }
    handle(frame);
    if (!closed() && stage_ == Stage::greeting) {
      input_.clear();  // Bytes that came in the clear must not be read as if they came over TLS.
      return on_greeting();
    }
  }
}

void NatsConnection::handle(const Frame& frame) {
  using enum Frame::Kind;
  if (frame.kind == error) {
    if (calls_.empty() || !refuses_one_command(frame.body))
      return fail("the server said: " + std::string{frame.body});
    call_error_ = EngineError{"NATS said: " + std::string{frame.body}};
  } else if (frame.kind == info) {
    on_info(frame.body);
  } else if (frame.kind == malformed || stage_ == Stage::greeting) {
    fail(kNotNats);
  } else if (frame.kind == message) {
    if (is_ready()) listener_->on_message(frame.sid, {frame.subject, frame.body, shedding_});
  } else if (frame.kind == pong) {
    on_pong();
  } else if (frame.kind == ping) {
    queued_ += kPong;
    flush_soon();
  }
}

void NatsConnection::on_info(std::string_view json) {
  const bool was_lame_duck = info_.lame_duck;
  if (!read_info(json, info_)) return fail(kNotNats);
  if (is_ready() && info_.lame_duck && !was_lame_duck) listener_->on_lame_duck();
}

void NatsConnection::on_pong() {
  if (stage_ == Stage::logging_in) {
    stage_ = Stage::ready;
    dial_timer_.cancel();
    return listener_->on_ready();
  }
  if (calls_.empty()) return;
  const EngineCompletion<Done> done = std::move(calls_.front().done);
  calls_.pop_front();
  if (auto error = std::exchange(call_error_, std::nullopt)) return done(std::move(*error));
  done(Done{});
}

// While the mailboxes are full, reading pauses and the server buffers the burst. That also delays
// confirmations and control messages, so after kMaxPause reading resumes and drops publications.
void NatsConnection::read_when_room() {
  if (shedding_ || loop_.can_publish()) return read();
  loop_.schedule(pause_timer_, kMaxPause);
  loop_.when_can_publish([weak = weak_from_this()] {
    if (const auto self = weak.lock(); self && !self->closed()) self->on_room();
  });
}

void NatsConnection::on_room() {
  if (std::exchange(shedding_, false)) {
    log::info("NATS messages are delivered again");
    return listener_->on_overflow_end();
  }
  pause_timer_.cancel();
  read();
}

void NatsConnection::start_shedding() {
  log::error("NATS messages are being dropped", {{"error", "this node cannot keep up with them"}});
  shedding_ = true;
  read();
}

// The calls of one turn go out in one write.
void NatsConnection::flush_soon() {
  if (writing_.empty() && !flush_timer_.pending()) loop_.defer(flush_timer_);
}

void NatsConnection::flush() {
  if (writing_.empty()) writing_.swap(queued_);
  if (writing_.empty()) return;
  loop_.schedule(write_timer_, options_.write_timeout);
  socket_->write(std::string_view{writing_}.substr(written_, kChunk),
                 then(&NatsConnection::on_written));
}

void NatsConnection::on_written(std::size_t size) {
  write_timer_.cancel();
  written_ += size;
  if (written_ == writing_.size()) {
    written_ = 0;
    writing_.clear();
    release_if_large(writing_);
  }
  flush();
}

void NatsConnection::on_dial_timeout() { fail("dial_timeout passed" + activity()); }

void NatsConnection::on_write_timeout() {
  fail("write_timeout passed, and the server did not read");
}

void NatsConnection::check_oldest_call() {
  if (calls_.empty()) return;
  const TimePoint made_at = calls_.front().made_at;
  const TimePoint silence_ends = std::max(made_at, last_read_at_) + kAnswerTimeout;
  const TimePoint deadline = std::min(silence_ends, made_at + kMaxAnswerTime);
  if (loop_.now() < deadline) return loop_.schedule(answer_timer_, deadline);
  const std::chrono::seconds limit = deadline == silence_ends ? kAnswerTimeout : kMaxAnswerTime;
  fail("no answer in " + std::to_string(limit.count()) + " s");
}

void NatsConnection::fail(const std::string& reason) {
  if (closed()) return;
  const auto self = shared_from_this();
  Listener& listener = *listener_;
  const std::deque<Call> unanswered = std::exchange(calls_, {});
  abandon();
  listener.on_closed(options_.server.name + ": " + reason);
  for (const Call& call : unanswered)
    call.done(EngineError{"NATS did not confirm the call: " + reason});
}

void NatsConnection::abandon() {
  listener_ = nullptr;
  lookup_.reset();
  calls_.clear();
  for (Timer* timer : {&dial_timer_, &answer_timer_, &pause_timer_, &flush_timer_, &write_timer_})
    timer->cancel();
  socket_->close();
}

}  // namespace gyre::nats
