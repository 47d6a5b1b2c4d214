#include "tests/server/session/test_node.hpp"

#include <cstring>

#include <gtest/gtest.h>

#include "proto/codec.hpp"

namespace gyre::testing {

using namespace std::chrono_literals;

config::Config open_config() {
  config::Config config;
  config.client.insecure = true;
  config::ChannelOptions& options = config.channel.without_namespace;
  options.history_size = 50;
  options.history_ttl = 24h;
  options.force_recovery = true;
  options.presence = true;
  return config;
}

TestEnvironment::TestEnvironment(config::Config values, std::size_t loop_count, Duration slice)
    : config{std::move(values)}, loops{loop_count, slice} {
  struct NoNetwork final : HttpClient {
    void send(Request /*request*/, Completion<Result> done) override { done(Error{"no network"}); }
  };
  while (http_clients.size() < loop_count) http_clients.push_back(std::make_unique<NoNetwork>());
}

TestNode::TestNode(config::Config values, std::size_t loop_count, Duration slice)
    : TestEnvironment{std::move(values), loop_count, slice},
      NodeCore{
          config,
          loops.group,
          {"node", {.broker = &engine, .presence = &engine, .maps = &engine}, {}, http_clients}},
      writer{.max_queue_bytes = static_cast<std::size_t>(config.client.queue_max_size),
             .write_delay = config.client.write_delay,
             .write_with_timer = config.client.write_with_timer} {}

void TestNode::settle() {
  do {
    loops.settle();
  } while (engine.catch_up());
}

void TestNode::pass(Duration duration) {
  loops.pass(duration, [this] { settle(); });
}

void TestNode::round_trip(int count) {
  for (loops.settle(); count-- > 0; loops.settle()) {
    engine.run_call();
    engine.run_answer();
  }
}

void TestNode::round_trip_of_all() {
  loops.settle();
  while (engine.run_call()) {
  }
  while (engine.run_answer()) {
  }
  loops.settle();
}

std::size_t TestNode::listed_channels() const {
  std::size_t count = 0;
  for (std::size_t shard = 0; shard < Hub::kShardCount; ++shard) {
    hub.for_each_channel(shard, [](auto) { return true; }, [&](auto, auto) { ++count; });
  }
  return count;
}

std::string TestNode::leftovers() {
  pass(2s);  // For the mailboxes to shrink.
  std::string left;
  if (hub.totals().channels > 0 || listed_channels() > 0) left += "channels ";
  if (hub.totals().subscriptions > 0) left += "subscriptions ";
  if (clients.client_count() > 0 || clients.user_count() > 0) left += "clients ";
  if (!engine.subscribed.empty()) left += "broker subscriptions ";
  if (engine.channels_with_presence() > 0) left += "presence ";
  if (loops.has_timers()) left += "timers ";
  if (!loops[0].can_publish()) left += "back-pressure ";
  return left;
}

struct TestClient::Connection final : LoopWriter {
  Connection(TestNode& server, TestClient& far_end, RequestIdentity identity)
      : LoopWriter{far_end.loop_, server.writer, far_end, far_end},
        client{far_end},
        session{server.client_context, loop(), writer(), far_end, {.dialect = far_end.dialect_},
                std::move(identity)} {}

  void on_writer_event(WriterEvent event) override {
    session.on_writer_event(event);
    if (event != WriterEvent::slow) client.close_code = client.closing_code_;
  }

  TestClient& client;
  Session session;
};

TestClient::TestClient(TestNode& node, std::size_t loop, Dialect dialect,
                       proto::ConnectRequest request, std::string user)
    : loop_{node.loops[loop]}, dialect_{dialect} {
  const Loop::Scope scope{loop_};
  connection_ = std::make_unique<Connection>(node, *this, RequestIdentity{.user = std::move(user)});
  send(std::move(request));
}

TestClient::~TestClient() {
  const Loop::Scope scope{loop_};
  connection_.reset();
}

std::uint32_t TestClient::send(Request request) {
  transmit({.id = ++last_id_, .request = std::move(request)});
  return last_id_;
}

void TestClient::send_together(std::vector<Request> requests) {
  const Loop::Scope scope{loop_};
  std::string& message = outbox_.emplace_back();
  for (Request& request : requests) {
    if (!message.empty()) message += separator_of(dialect_);
    EXPECT_TRUE(proto::encode(format_of(dialect_),
                              proto::Command{.id = ++last_id_, .request = std::move(request)},
                              message));
  }
  loop_.defer(input_);
}

void TestClient::deliver_input() {
  const Loop::Scope scope{loop_};
  resume_input();
}

void TestClient::drop() {
  const Loop::Scope scope{loop_};
  connection_->session.client().close(proto::disconnects::connection_closed);
}

void TestClient::transmit(const proto::Command& command) {
  const Loop::Scope scope{loop_};
  EXPECT_TRUE(proto::encode(format_of(dialect_), command, outbox_.emplace_back()));
  loop_.defer(input_);
}

void TestClient::resume_input() {
  for (; !outbox_.empty() && connection_->session.accepts_input(); outbox_.pop_front()) {
    connection_->session.receive(std::string{outbox_.front()});
  }
}

void TestClient::set_window(std::size_t bytes) {
  const Loop::Scope scope{loop_};
  window_ = bytes;
  if (bytes > 0 && std::exchange(awaited_, false)) connection_->writer().on_writable();
}

void TestClient::close(const proto::Disconnect& why, Writer::Pending pending) {
  closing_code_ = why.code;
  connection_->writer().close(pending);
}

// A frame here is a length and then the messages.
void TestClient::append_frame(std::string& out, std::span<const Packet> packets) const {
  std::string payload;
  for (const Packet& packet : packets) {
    payload.append(payload.empty() ? "" : separator_of(dialect_)).append(packet.bytes());
  }
  const std::size_t size = payload.size();
  out.append(reinterpret_cast<const char*>(&size), sizeof size).append(payload);
}

Framing::FrameRest TestClient::start_frame(std::string& out, const Packet& large) const {
  const std::size_t size = large.prefix().size() + large.bytes().size();
  out.append(reinterpret_cast<const char*>(&size), sizeof size).append(large.prefix());
  return {.body = large.bytes()};
}

std::optional<std::size_t> TestClient::write(std::string_view bytes) {
  bytes = bytes.substr(0, window_);
  window_ -= bytes.size();
  received_ += bytes;
  read_frames();
  return bytes.size();
}

void TestClient::read_frames() {
  for (std::size_t size = 0; received_.size() >= sizeof size;) {
    std::memcpy(&size, received_.data(), sizeof size);
    if (received_.size() < sizeof size + size) return;
    proto::ReplyReader reader{format_of(dialect_), {&received_[sizeof size], size}};
    proto::Reply reply;
    while (reader.next(reply) == proto::ReadStatus::message) {
      if (std::holds_alternative<std::monostate>(reply.body)) {
        transmit({});
      } else if (!std::holds_alternative<proto::ConnectResult>(reply.body)) {
        inbox.push_back(reply);
      }
    }
    EXPECT_EQ(reader.next(reply), proto::ReadStatus::end);
    received_.erase(0, sizeof size + size);
  }
}

namespace {

std::string summarize(const proto::Push& push) {
  if (const auto* publication = std::get_if<SharedPublication>(&push.body)) {
    return "pub(" + push.channel + ")@" + std::to_string((*publication)->offset);
  }
  if (const auto* end = std::get_if<proto::Unsubscribe>(&push.body)) {
    return "unsubscribed(" + push.channel + ")" + std::to_string(end->code);
  }
  if (std::holds_alternative<proto::Join>(push.body)) return "join(" + push.channel + ")";
  if (std::holds_alternative<proto::Leave>(push.body)) return "leave(" + push.channel + ")";
  return "push(" + push.channel + ")";
}

std::string summarize(const proto::Reply& reply) {
  if (const auto* push = std::get_if<proto::Push>(&reply.body)) return summarize(*push);
  const std::string id = std::to_string(reply.id) + ':';
  if (const auto* error = std::get_if<proto::Error>(&reply.body)) {
    return id + std::to_string(error->code);
  }
  const auto* result = std::get_if<proto::SubscribeResult>(&reply.body);
  return id + (result != nullptr ? "subscribed@" + std::to_string(result->offset) : "ok");
}

}  // namespace

std::string TestClient::take_summary() {
  std::string summary;
  for (const proto::Reply& reply : std::exchange(inbox, {})) {
    summary.append(summary.empty() ? "" : " ").append(summarize(reply));
  }
  return summary;
}

}  // namespace gyre::testing
