#pragma once

#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "server/engine/memory/broker.hpp"
#include "server/hub/hub.hpp"
#include "server/hub/subscriber.hpp"
#include "tests/support/manual_loops.hpp"

namespace gyre::testing {

// A connection that keeps the very packets it is given.
class Recorder final : private Sink, private Framing, public LoopWriter {
 public:
  Recorder(Loop& loop, const WriterConfig& config) : LoopWriter{loop, config, *this, *this} {}

  mutable std::vector<Packet> packets;

 private:
  std::optional<std::size_t> write(std::string_view bytes) override { return bytes.size(); }
  void await_writable() override {}
  void append_frame(std::string& out, std::span<const Packet> frame) const override {
    packets.insert(packets.end(), frame.begin(), frame.end());
    out += '.';
  }
  void on_writer_event(WriterEvent /*event*/) override { ADD_FAILURE() << "the writer ended"; }
};

class Member final : public Subscriber {
 public:
  Member(Hub& hub, Recorder& connection, ChannelRef channel, Dialect dialect = Dialect::json,
         StartOptions start = {})
      : Subscriber{connection.writer(), dialect}, hub_{hub} {
    const Loop::Scope scope{connection.loop()};
    hub_.attach(connection.loop(), *this, channel);
    hub_.mark_subscribed(*this);
    start_delivery(std::move(start), channel.options);
  }

  ~Member() {
    const Loop::Scope scope{loop()};
    hub_.detach(*this);
  }

  std::string client_id;

 private:
  Recipient recipient() const override { return {client_id}; }
  void on_fault(Fault /*fault*/) override { ADD_FAILURE() << "the subscription failed"; }

  Hub& hub_;
};

class HubTest : public ::testing::Test {
 protected:
  void TearDown() override { loops.settle(); }

  void publish(std::string_view channel, std::string data = "1", const PublishOptions& how = {}) {
    broker.publish(channel, {.data = std::move(data)}, how, [](const auto&) {});
  }

  static std::vector<std::uint32_t> counts(const Recorder& connection) {
    std::vector<std::uint32_t> messages;
    messages.reserve(connection.packets.size());
    for (const Packet& packet : connection.packets) messages.push_back(packet.message_count());
    return messages;
  }

  static bool share_bytes(const Recorder& one, const Recorder& other) {
    return one.packets.back().bytes().data() == other.packets.back().bytes().data();
  }

  config::Client config;
  config::ChannelOptions options;
  WriterConfig writer;
  ManualLoops loops{2};
  MemoryBroker broker{loops.clock};
  Tracer tracer;
  Hub hub{config, loops.group, broker, tracer, [](auto, auto) { return true; }};
  Recorder near{loops[0], writer};
  Recorder far{loops[1], writer};
};

}  // namespace gyre::testing
