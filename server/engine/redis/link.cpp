#include "server/engine/redis/link.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "server/net/outbound_connection.hpp"
#include "server/net/resolver.hpp"
#include "server/runtime/asio_reactor.hpp"

namespace gyre::redis {
namespace {

// For so long after a failed dial, commands fail with its error and cause no other.
constexpr std::chrono::milliseconds kRedialDelay{100};

constexpr std::size_t kReadBytes = std::size_t{16} << 10;
constexpr std::size_t kKeptBufferBytes = std::size_t{256} << 10;

// A server quotes the arguments of a command that it does not know, and AUTH's are secret.
std::string_view without_arguments(std::string_view error) {
  return error.substr(0, error.find(", with args"));
}

}  // namespace

/// One connection, with what its operations borrow. They may outlast the link's interest.
struct Link::Wire {
  Link* owner = nullptr;
  std::shared_ptr<OutboundConnection> connection;
  Resolver::Query lookup;
  bool connected = false;
  bool greeted = false;  // Commands wait until then: the peer or the database may be the wrong one.
  std::string writing;
  ReplyReader reader;
  std::array<char, kReadBytes> incoming{};
};

std::string to_string(const Endpoint& endpoint) {
  if (endpoint.port == 0) return endpoint.host;
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return (ipv6 ? '[' + endpoint.host + ']' : endpoint.host) + ':' + std::to_string(endpoint.port);
}

EngineResult<Reply> unless_refused(EngineResult<Reply> reply) {
  if (!reply || !reply->is_error()) return reply;
  return EngineError{"Redis answered " + std::string{without_arguments(reply->text())}};
}

Link::Link(const Dialer& dialer, Endpoint endpoint, Peer peer, Listener* listener)
    : dialer_{dialer}, endpoint_{std::move(endpoint)}, peer_{peer}, listener_{listener} {}

Link::~Link() { hang_up(); }

void Link::send(const Arguments& command, EngineCompletion<Reply> done) {
  if (admit(done)) enqueue({command}, std::move(done));
}

Future<EngineResult<Reply>> Link::ask(const Arguments& command) {
  Future<EngineResult<Reply>> answer{dialer_.loop};
  send(command, answer.completion());
  return answer;
}

void Link::run(const Script& script, const Arguments& arguments, const Arguments& context,
               EngineCompletion<Reply> done) {
  if (!admit(done)) return;
  const bool known = std::ranges::find(known_scripts_, &script) != known_scripts_.end();
  if (!known) known_scripts_.push_back(&script);
  enqueue({known ? script.by_digest : script.by_source, arguments, context}, std::move(done));
}

bool Link::admit(const EngineCompletion<Reply>& done) {
  if (!wire_ && dialer_.loop.now() >= redial_at_) dial();
  if (wire_) return true;
  done(last_error_);
  return false;
}

void Link::enqueue(Command command, EngineCompletion<Reply> done) {
  append_command(outgoing_, command);
  expect(std::move(done));
  if (!flush_.pending()) dialer_.loop.defer(flush_);
}

// The timer is not moved for every reply: it finds out what is due when it fires.
void Link::expect(EngineCompletion<Reply> done) {
  unanswered_.push_back({std::move(done), dialer_.loop.now() + dialer_.config.io_timeout});
  if (!deadline_.pending()) dialer_.loop.schedule(deadline_, unanswered_.front().deadline);
}

void Link::on_deadline() {
  if (!wire_->connected) return fail("no connection within connect_timeout");
  if (unanswered_.empty()) return;
  const TimePoint due = unanswered_.front().deadline;
  if (due <= dialer_.loop.now()) return fail("no answer within io_timeout");
  dialer_.loop.schedule(deadline_, due);
}

auto Link::then(void (Link::*step)(std::size_t)) const {
  return [wire = wire_, step](const OutboundConnection::Result& outcome) {
    if (wire->owner == nullptr) return;
    if (!outcome) return wire->owner->fail(outcome.error().message);
    (wire->owner->*step)(*outcome);
  };
}

void Link::dial() {
  wire_ = std::make_shared<Wire>();
  wire_->owner = this;
  wire_->connection = std::make_shared<OutboundConnection>(io_context_of(dialer_.loop));
  dialer_.loop.schedule(deadline_, dialer_.config.connect_timeout);

  const config::RedisShard& config = dialer_.config;
  const auto& access = peer_ == Peer::sentinel ? config.sentinel : config.data;
  if (!access.user.empty()) {
    greet({"AUTH", access.user, access.password}, "AUTH");
  } else if (!access.password.empty()) {
    greet({"AUTH", access.password}, "AUTH");
  }
  if (!access.client_name.empty()) {
    greet({"CLIENT", "SETNAME", access.client_name}, "CLIENT SETNAME");
  }
  if (peer_ != Peer::sentinel && config.db != 0) {
    greet({"SELECT", std::to_string(config.db)}, "SELECT");
  }
  greet({"PING"}, "PING", &Link::on_greeted);

  if (endpoint_.port == 0) {
    return wire_->connection->connect_unix(endpoint_.host, then(&Link::on_connected));
  }
  dialer_.resolver.resolve(endpoint_.host, wire_->lookup, [this](const DnsResult& addresses) {
    addresses ? connect(*addresses) : fail(addresses.error().message);
  });
}

void Link::greet(const Arguments& command, const char* step, void (Link::*next)(const Value&)) {
  append_command(wire_->writing, {command});
  expect([this, step, next](const EngineResult<Reply>& reply) {
    if (!reply) return;
    if (reply->is_error()) {
      return fail(std::string{step}.append(" refused: ").append(without_arguments(reply->text())));
    }
    if (next != nullptr) (this->*next)(*reply);
  });
}

void Link::connect(const std::vector<std::string>& addresses) {
  wire_->connection->connect(addresses, endpoint_.port, then(&Link::on_connected));
}

void Link::on_connected(std::size_t size) {
  const TlsContext& tls = peer_ == Peer::sentinel ? dialer_.sentinel_tls : dialer_.data_tls;
  if (!tls) return on_secured(size);
  wire_->connection->start_tls(tls, endpoint_.host, then(&Link::on_secured));
}

void Link::on_secured(std::size_t /*size*/) {
  wire_->connected = true;
  // Or a connection that takes longer than io_timeout to make could never be used.
  const TimePoint due = dialer_.loop.now() + dialer_.config.io_timeout;
  for (Unanswered& command : unanswered_) command.deadline = due;
  dialer_.loop.schedule(deadline_, due);
  wire_->connection->write(wire_->writing, then(&Link::on_written));
  read();
}

void Link::on_greeted(const Value& /*reply*/) {
  wire_->greeted = true;
  flush();
}

void Link::flush() {
  if (!wire_->greeted || !wire_->writing.empty() || outgoing_.empty()) return;
  wire_->writing.swap(outgoing_);
  wire_->connection->write(wire_->writing, then(&Link::on_written));
}

void Link::on_written(std::size_t /*size*/) {
  wire_->writing.clear();
  if (wire_->writing.capacity() > kKeptBufferBytes) wire_->writing.shrink_to_fit();
  flush();
}

void Link::read() {
  if (listener_ == nullptr || dialer_.loop.can_publish()) {
    return wire_->connection->read(wire_->incoming, then(&Link::on_read));
  }
  // Redis keeps the backlog meanwhile, and closes the connection if that outgrows its limit.
  dialer_.loop.when_can_publish([wire = wire_] {
    if (wire->owner != nullptr) wire->owner->read();
  });
}

void Link::on_read(std::size_t size) {
  if (size == 0) return fail("the server closed the connection");
  const std::shared_ptr<Wire> wire = wire_;
  wire->reader.feed({wire->incoming.data(), size});
  while (wire == wire_) {  // A completion may end the connection.
    auto next = wire->reader.next();
    if (!next) return fail(next.error().message);
    if (!*next) return read();

    Reply& reply = **next;
    if (peer_ == Peer::subscriber && reply[0].text() == "message") {
      if (listener_ != nullptr) listener_->on_message(reply[1].text(), reply[2].text());
      continue;
    }
    if (unanswered_.empty()) return fail("the server answered what was not asked");
    const EngineCompletion<Reply> done = std::move(unanswered_.front().done);
    unanswered_.pop_front();
    done(std::move(reply));
  }
}

void Link::fail(std::string_view cause) {
  if (!wire_) return;
  const EngineError error{(to_string(endpoint_) + ": ").append(cause)};
  last_error_ = error;
  if (!wire_->greeted) redial_at_ = dialer_.loop.now() + kRedialDelay;
  hang_up();

  if (!unanswered_.empty()) failed_.push_back(std::exchange(unanswered_, {}));
  if (listener_ != nullptr) listener_->on_down(error);
  report_failures();
}

// While Redis was silent, every subscription may have made a call. Only a data link spreads them
// over time slices, because the others are destroyed without regard to idle().
void Link::report_failures() {
  const EngineError error = last_error_;
  while (!failed_.empty()) {
    const EngineCompletion<Reply> done = std::move(failed_.front().front().done);
    failed_.front().pop_front();
    if (failed_.front().empty()) failed_.pop_front();
    done(error);
    if (peer_ == Peer::data && !failed_.empty() && dialer_.loop.slice_is_over()) {
      return dialer_.loop.enqueue(Work::maintenance, report_failures_);
    }
  }
}

void Link::hang_up() {
  if (!wire_) return;
  wire_->owner = nullptr;
  wire_->lookup = nullptr;
  wire_->connection->close();
  wire_ = nullptr;
  std::string{}.swap(outgoing_);
  flush_.cancel();
  deadline_.cancel();
  forget_scripts();  // Another server may answer at this address next.
  ++connections_ended_;
}

}  // namespace gyre::redis
