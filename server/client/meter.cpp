#include "server/client/meter.hpp"

#include <array>
#include <utility>
#include <variant>

#include "proto/codes.hpp"
#include "server/client/keep_alive.hpp"
#include "server/metrics/series.hpp"

namespace gyre {
namespace {

using metrics::Frame;

// `frames` has one entry for each alternative of the variant, in the same order.
template <class... Alternatives, std::size_t kSize>
Frame pick_frame(const std::variant<Alternatives...>& body,
                 const std::array<Frame, kSize>& frames) {
  static_assert(kSize == sizeof...(Alternatives));
  return frames[body.index()];
}

Frame frame_of(const proto::Command& command) {
  using enum Frame;
  static constexpr std::array kFrames{unknown, connect,  unknown,        subscribe, unsubscribe,
                                      publish, presence, presence_stats, history,   rpc,
                                      send,    refresh,  sub_refresh};
  return pick_frame(command.request, kFrames);
}

Frame frame_of(const proto::Reply& reply) {
  using enum Frame;
  static constexpr std::array kFrames{server_ping, unknown, unknown,  connect,        subscribe,
                                      unsubscribe, publish, presence, presence_stats, history,
                                      unknown,     rpc,     refresh,  sub_refresh};
  return pick_frame(reply.body, kFrames);
}

Frame frame_of(const proto::Push& push) {
  using enum Frame;
  static constexpr std::array kFrames{
      unknown,      push_publication, push_join,    push_leave,      push_unsubscribe,
      push_message, push_subscribe,   push_connect, push_disconnect, push_refresh};
  return pick_frame(push.body, kFrames);
}

metrics::Provided provided(std::string_view text) {
  return text.empty() ? metrics::Provided::no : metrics::Provided::yes;
}

std::string_view yes_or_no(bool yes) { return yes ? "yes" : "no"; }

}  // namespace

void ClientMeter::on_connected(std::string_view name, std::string_view version) {
  connected_ = true;
  name_ = provided(name);
  version_ = provided(version);
  metrics::count(metrics::Action::add_client);
  metrics::connections_accepted.at(transport_, name_, version_).add();
  metrics::connections_open.at(transport_, name_, version_).add(1);
}

void ClientMeter::count_as_closed() {
  if (!std::exchange(connected_, false)) return;
  metrics::count(metrics::Action::remove_client);
  metrics::connections_open.at(transport_, name_, version_).add(-1);
}

void ClientMeter::on_close(const proto::Disconnect& why) {
  namespace disconnects = proto::disconnects;
  count_as_closed();
  if (why != disconnects::connection_closed) metrics::server_disconnects.at(why.code).add();
  if (why == disconnects::slow || why == disconnects::write_error) {
    metrics::slow_disconnects.at().add();
  }
}

void ClientMeter::on_close_frame(const proto::Disconnect& why) const {
  metrics::close_frames.at(transport_, why.code).add();
}

void ClientMeter::on_command(const proto::Command& command, std::size_t bytes) const {
  const bool is_pong = command.id == 0 && command.request.index() == 0;
  const Frame frame = is_pong ? Frame::client_pong : frame_of(command);
  metrics::messages_received.at(transport_, frame).add();
  metrics::bytes_received.at(transport_, frame).add(bytes);
}

void ClientMeter::on_pong(const KeepAlive& keep_alive) const {
  if (metrics::switches.enabled) metrics::ping_time.at(transport_).observe(keep_alive.since_ping());
}

void ClientMeter::on_executed(const proto::Command& command, metrics::Stopwatch since_start) {
  since_start.record(metrics::command_time, frame_of(command));
}

Packet ClientMeter::encode(Dialect dialect, const proto::Reply& reply) const {
  return counted(frame_of(reply), encode_reply(dialect, reply));
}

Packet ClientMeter::encode(Dialect dialect, proto::Push push) const {
  if (const auto* ending = std::get_if<proto::Unsubscribe>(&push.body)) {
    metrics::server_unsubscribes.at(ending->code).add();
  }
  const Frame frame = frame_of(push);
  return counted(frame, encode_push(dialect, std::move(push)));
}

Packet ClientMeter::encode(Dialect dialect, const proto::Command& refused,
                           const proto::Error& error) const {
  metrics::reply_errors.at(frame_of(refused), error.code).add();
  return counted(frame_of(refused), encode_reply(dialect, {refused.id, error}));
}

Packet ClientMeter::counted(Frame frame, Packet packet) const {
  if (!packet) return packet;
  metrics::count_sent(transport_, frame, packet.prefix().size() + packet.bytes().size());
  return packet;
}

void ClientMeter::add_subscriptions(int count) const {
  metrics::subscriptions_open.at(name_).add(count);
}

void ClientMeter::on_recovery(std::optional<std::size_t> publications) {
  metrics::recoveries.at(yes_or_no(publications.has_value()), yes_or_no(publications > 0U)).add();
  if (publications && metrics::switches.recovered_publications) {
    metrics::recovery_size.at().observe(*publications);
  }
}

}  // namespace gyre
