#include "server/hub/publish_trace.hpp"

#include <string>

#include "server/trace/tracer.hpp"

namespace gyre {
namespace {

TraceEvent trace_event(TraceEvent::Kind kind, std::string_view channel,
                       const proto::Publication& publication) {
  TraceEvent event{.kind = kind, .channel = channel};
  event.key = publication.key;
  event.removed = publication.removed;
  event.data = *publication.data;
  if (publication.info) {
    event.user = publication.info->user;
    event.client = publication.info->client;
  }
  return event;
}

}  // namespace

DiscardTrace trace_publish(Tracer& tracer, std::string_view channel,
                           const proto::Publication& publication) {
  if (!tracer.is_on()) return {};
  const TraceEvent event = trace_event(TraceEvent::Kind::publish, channel, publication);
  if (!tracer.follows(event.user, channel)) return {};
  tracer.record(event);
  return [&tracer, name = std::string{channel}, publication](std::string_view reason) {
    TraceEvent discard = trace_event(TraceEvent::Kind::discard, name, publication);
    discard.reason = reason;
    tracer.record(discard);
  };
}

}  // namespace gyre
