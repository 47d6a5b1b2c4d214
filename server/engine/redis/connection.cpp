#include "server/engine/redis/connection.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "server/net/outbound_connection.hpp"
#include "server/net/resolver.hpp"
#include "server/runtime/asio_reactor.hpp"

namespace gyre::redis {
namespace {

// For this long after a failed dial, commands fail with its error instead of dialling again.
constexpr std::chrono::milliseconds kRedialDelay{100};

constexpr std::string_view kLastHandshakeStep = "PING";

constexpr std::size_t kReadBytes = std::size_t{16} << 10;
constexpr std::size_t kKeptBufferBytes = std::size_t{256} << 10;

// Redis quotes the arguments of a command that it does not know, and those of AUTH are secret.
std::string_view without_arguments(std::string_view error) {
  return error.substr(0, error.find(", with args"));
}

}  // namespace

/// The socket and the buffers that its operations borrow. Pending operations keep it alive after
/// the RedisConnection has closed it.
struct RedisConnection::Socket {
  RedisConnection* owner = nullptr;
  std::shared_ptr<OutboundConnection> stream;
  Resolver::Query lookup;
  bool connected = false;
  // Commands wait for the handshake, since the server or the database may be wrong.
  bool ready = false;
  std::string writing;
  ReplyReader reader;
  std::array<char, kReadBytes> incoming{};
};

std::string to_string(const Endpoint& endpoint) {
  if (endpoint.port == 0) return endpoint.host;
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return (ipv6 ? '[' + endpoint.host + ']' : endpoint.host) + ':' + std::to_string(endpoint.port);
}

TlsContext dial_context(const config::Tls& tls) {
  if (!tls.enabled) return nullptr;
  const auto context = make_client_tls_context(tls);
  if (context) return *context;
  const auto& [key, problem, remedy] = context.error();
  throw std::runtime_error{"TLS towards Redis: " + key + ' ' + problem + "; " + remedy};
}

EngineResult<Reply> fail_on_error_reply(EngineResult<Reply> reply) {
  if (!reply || !reply->is_error()) return reply;
  return EngineError{"Redis answered " + std::string{without_arguments(reply->text())}};
}

RedisConnection::RedisConnection(const ShardEnvironment& env, Endpoint endpoint, Role role,
                                 Listener* listener)
    : env_{env}, endpoint_{std::move(endpoint)}, role_{role}, listener_{listener} {}

RedisConnection::~RedisConnection() { close_socket(); }

void RedisConnection::send(const Arguments& command, EngineCompletion<Reply> done) {
  if (ensure_dialled(done)) enqueue({command}, std::move(done));
}

Future<EngineResult<Reply>> RedisConnection::ask(const Arguments& command) {
  Future<EngineResult<Reply>> future{env_.loop};
  send(command, future.completion());
  return future;
}

void RedisConnection::run(const Script& script, const Arguments& arguments,
                          const Arguments& context, EngineCompletion<Reply> done) {
  if (!ensure_dialled(done)) return;
  const bool known = std::ranges::find(known_scripts_, &script) != known_scripts_.end();
  if (!known) known_scripts_.push_back(&script);
  enqueue({known ? script.by_digest : script.by_source, arguments, context}, std::move(done));
}

bool RedisConnection::ensure_dialled(const EngineCompletion<Reply>& done) {
  if (!socket_ && env_.loop.now() >= redial_at_) dial();
  if (socket_) return true;
  done(last_error_);
  return false;
}

void RedisConnection::enqueue(Command command, EngineCompletion<Reply> done) {
  append_command(outgoing_, command);
  expect_reply(std::move(done));
  if (!flush_.pending()) env_.loop.defer(flush_);
}

// The timer is not moved for every reply. When it fires, it checks the oldest command.
void RedisConnection::expect_reply(EngineCompletion<Reply> done) {
  pending_.push_back({std::move(done), env_.loop.now() + env_.config.io_timeout});
  if (!deadline_.pending()) env_.loop.schedule(deadline_, pending_.front().deadline);
}

void RedisConnection::on_deadline() {
  if (!socket_->connected) return fail("no connection within connect_timeout");
  if (pending_.empty()) return;
  const TimePoint due = pending_.front().deadline;
  if (due <= env_.loop.now()) return fail("no answer within io_timeout");
  env_.loop.schedule(deadline_, due);
}

auto RedisConnection::then(void (RedisConnection::*step)(std::size_t)) const {
  return [socket = socket_, step](const OutboundConnection::Result& result) {
    if (socket->owner == nullptr) return;
    if (!result) return socket->owner->fail(result.error().message);
    (socket->owner->*step)(*result);
  };
}

void RedisConnection::dial() {
  socket_ = std::make_shared<Socket>();
  socket_->owner = this;
  socket_->stream = std::make_shared<OutboundConnection>(io_context_of(env_.loop));
  env_.loop.schedule(deadline_, env_.config.connect_timeout);

  const config::RedisShard& config = env_.config;
  const auto& access = role_ == Role::sentinel ? config.sentinel : config.data;
  if (!access.user.empty()) {
    send_handshake({"AUTH", access.user, access.password}, "AUTH");
  } else if (!access.password.empty()) {
    send_handshake({"AUTH", access.password}, "AUTH");
  }
  if (!access.client_name.empty()) {
    send_handshake({"CLIENT", "SETNAME", access.client_name}, "CLIENT SETNAME");
  }
  if (role_ != Role::sentinel && config.db != 0) {
    send_handshake({"SELECT", std::to_string(config.db)}, "SELECT");
  }
  send_handshake({"PING"}, kLastHandshakeStep);

  if (endpoint_.port == 0) {
    return socket_->stream->connect_unix(endpoint_.host, then(&RedisConnection::on_connected));
  }
  env_.resolver.resolve(endpoint_.host, socket_->lookup, [this](const DnsResult& addresses) {
    if (!addresses) return fail(addresses.error().message);
    socket_->stream->connect(*addresses, endpoint_.port, then(&RedisConnection::on_connected));
  });
}

void RedisConnection::send_handshake(const Arguments& command, std::string_view step) {
  append_command(socket_->writing, {command});
  expect_reply([this, step](const EngineResult<Reply>& reply) {
    if (!reply) return;
    if (reply->is_error()) {
      return fail(std::string{step}.append(" refused: ").append(without_arguments(reply->text())));
    }
    if (step != kLastHandshakeStep) return;
    socket_->ready = true;
    flush();
  });
}

void RedisConnection::on_connected(std::size_t size) {
  const TlsContext& tls = role_ == Role::sentinel ? env_.sentinel_tls : env_.data_tls;
  if (!tls) return start_handshake(size);
  socket_->stream->start_tls(tls, endpoint_.host, then(&RedisConnection::start_handshake));
}

void RedisConnection::start_handshake(std::size_t /*size*/) {
  socket_->connected = true;
  // Restart the deadlines, or a connection that took longer than io_timeout to open would fail.
  const TimePoint due = env_.loop.now() + env_.config.io_timeout;
  for (PendingCommand& command : pending_) command.deadline = due;
  env_.loop.schedule(deadline_, due);
  socket_->stream->write(socket_->writing, then(&RedisConnection::on_written));
  read();
}

void RedisConnection::flush() {
  if (!socket_->ready || !socket_->writing.empty() || outgoing_.empty()) return;
  socket_->writing.swap(outgoing_);
  socket_->stream->write(socket_->writing, then(&RedisConnection::on_written));
}

void RedisConnection::on_written(std::size_t /*size*/) {
  socket_->writing.clear();
  if (socket_->writing.capacity() > kKeptBufferBytes) socket_->writing.shrink_to_fit();
  flush();
}

void RedisConnection::read() {
  if (listener_ == nullptr || env_.loop.can_publish()) {
    return socket_->stream->read(socket_->incoming, then(&RedisConnection::on_read));
  }
  // Redis buffers the messages meanwhile, and closes the connection if they exceed its limit.
  env_.loop.when_can_publish([socket = socket_] {
    if (socket->owner != nullptr) socket->owner->read();
  });
}

void RedisConnection::on_read(std::size_t size) {
  if (size == 0) return fail("the server closed the connection");
  const std::shared_ptr<Socket> socket = socket_;
  socket->reader.feed({socket->incoming.data(), size});
  while (socket == socket_) {  // A completion may end the connection.
    auto next = socket->reader.next();
    if (!next) return fail(next.error().message);
    if (!*next) return read();

    Reply& reply = **next;
    if (role_ == Role::subscriber && reply[0].text() == "message") {
      if (listener_ != nullptr) listener_->on_message(reply[1].text(), reply[2].text());
      continue;
    }
    if (pending_.empty()) return fail("the server answered what was not asked");
    const EngineCompletion<Reply> done = std::move(pending_.front().done);
    pending_.pop_front();
    done(std::move(reply));
  }
}

void RedisConnection::fail(std::string_view cause) {
  if (!socket_) return;
  const EngineError error{(to_string(endpoint_) + ": ").append(cause)};
  last_error_ = error;
  if (!socket_->ready) redial_at_ = env_.loop.now() + kRedialDelay;
  close_socket();

  if (!pending_.empty()) failed_.push_back(std::exchange(pending_, {}));
  if (listener_ != nullptr) listener_->on_down(error);
  report_failures();
}

// There may be a failed call for every subscription, so a data connection reports them in time
// slices. The other roles must not, because their owners destroy them without checking idle().
void RedisConnection::report_failures() {
  const EngineError error = last_error_;
  while (!failed_.empty()) {
    const EngineCompletion<Reply> done = std::move(failed_.front().front().done);
    failed_.front().pop_front();
    if (failed_.front().empty()) failed_.pop_front();
    done(error);
    if (role_ == Role::data && !failed_.empty() && env_.loop.slice_is_over()) {
      return env_.loop.enqueue(Work::maintenance, report_failures_);
    }
  }
}

void RedisConnection::close_socket() {
  if (!socket_) return;
  socket_->owner = nullptr;
  socket_->lookup = nullptr;
  socket_->stream->close();
  socket_ = nullptr;
  std::string{}.swap(outgoing_);
  flush_.cancel();
  deadline_.cancel();
  forget_scripts();  // Another server may answer at this address next.
  ++socket_id_;
}

}  // namespace gyre::redis
