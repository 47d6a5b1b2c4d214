#include "server/events/event_metrics.hpp"

#include <cstddef>
#include <utility>

namespace gyre::events {
namespace {

const metrics::Gauge waiting_events{{"gyre_events_backlog",
                                     "Events that the backend has yet to take.",
                                     {{"queue", {"node", "cluster"}}},
                                     metrics::Description::Zeros::shown}};

}  // namespace

const metrics::Counter delivered_events{
    {"gyre_events_delivered_total", "Events in POSTs that the backend answered with a 2xx."}};
const metrics::Counter failed_posts{
    {"gyre_events_failed_posts_total", "POSTs of events that got no 2xx."}};
const metrics::Counter lost_events{
    {"gyre_events_lost_total", "Events dropped because a backlog was full."}};

void BacklogGauge::set(Queue queue, std::uint64_t events) {
  const std::uint64_t before = std::exchange(sizes_[static_cast<std::size_t>(queue)], events);
  waiting_events.at(queue).add(static_cast<std::int64_t>(events - before));
}

}  // namespace gyre::events
