#include "server/transport/event_source_client.hpp"

#include <functional>
#include <set>
#include <string>
#include <utility>

namespace gyre {

EventSourceClient::EventSourceClient(const StreamEndpoint& endpoint, Loop& loop,
                                     std::unique_ptr<Socket> socket, const HttpRequest& request)
    : EventFraming{!request.http_1_0, Waker::to<&EventSourceClient::on_last_event>(*this)},
      StreamClient{endpoint,
                   loop,
                   std::move(socket),
                   request,
                   {StreamFormat::events, static_cast<const Framing&>(*this),
                    is_plain_request(request) ? Dialect::plain_events : Dialect::events}},
      start_{std::make_unique<StreamStart>(request)},
      is_reconnect_{is_reconnect(request)} {}

// In the protocol form, an id has only the channels that were recoverable.
std::optional<proto::StreamPosition> EventSourceClient::resume_position(std::string_view channel,
                                                                        bool is_recoverable) const {
  if (!is_plain() && !is_recoverable && start_->entry_of(channel) == nullptr) return std::nullopt;
  return start_->position_in(channel);
}

// The plain form has an entry for every channel, to tell a reconnect and to note a final one.
void EventSourceClient::on_subscribe(std::string_view channel,
                                     const std::optional<proto::StreamPosition>& position) {
  if (!position && !is_plain()) return;
  if (!start_) forget_ended_channels();
  proto::EventIdEntry entry{proto::event_id_key(channel)};
  if (position) entry.position = *position;
  const proto::EventIdEntry* earlier = is_plain() ? start_->entry_of(channel) : nullptr;
  entry.is_final = earlier != nullptr && earlier->is_final;
  ids().add(entry);
}

// The server API may subscribe and unsubscribe without end, and the id must not grow with that.
void EventSourceClient::forget_ended_channels() {
  const SubscriptionSet& subscriptions = client().subscriptions();
  if (ids().size() < subscriptions.size()) return;
  std::set<std::string, std::less<>> keys;
  for (const Subscription& subscription : subscriptions.all()) {
    keys.insert(proto::event_id_key(subscription.channel()));
  }
  ids().keep_only([&](std::string_view key) { return keys.contains(key); });
}

void EventSourceClient::on_connected() {
  start_.reset();
  StreamClient::on_connected();
}

// Only here is the cause still known.
void EventSourceClient::on_connect_failed(const CommandError& error) {
  if (is_plain()) refuse_by_status(error);
}

HttpResponse EventSourceClient::response_for(const CommandError& error) const {
  if (!is_plain()) return StreamClient::response_for(error);
  if (std::optional<HttpResponse> configured = configured_response(error)) return *configured;
  HttpResponse refusal = plain_refusal(error);
  return is_reconnect_ ? as_retry_if_temporary(std::move(refusal)) : refusal;
}

// The body is ended first, since this cause of a close would drop what is still to be written.
void EventSourceClient::end() {
  finish(Writer::Pending::flush);
  client().close(proto::disconnects::connection_closed, "its event stream has ended");
}

}  // namespace gyre
