#include "server/poll/poll_metrics.hpp"

#include <vector>

namespace gyre::poll_metrics {
namespace {

constexpr auto kSeconds = metrics::Histogram::Kind::seconds;

const std::vector<double> kCycleBounds{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60};
const std::vector<double> kCallBounds{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30};
const std::vector<double> kWaitBounds{.0001, .0005, .001, .005, .01, .025, .05, .1,
                                      .25,   .5,    1,    2.5,  5,   10,   30};
const std::vector<double> kItemBounds{1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000};
const metrics::Label kProxyName{.name = "name", .extra_values = 64};
const metrics::Label kNamespace{"channel_namespace", {""}};
const metrics::Label kTrigger{"trigger", {"timer", "notification"}};

}  // namespace

// clang-format off
const metrics::Gauge channels{{"centrifugo_shared_poll_num_channels",
    "Shared polls whose state this node keeps."}};
const metrics::Gauge keys{{"centrifugo_shared_poll_num_keys", "Keys that this node polls."}};
const metrics::Histogram cycle_time{{"centrifugo_shared_poll_cycle_duration_seconds",
    "Time from a cycle's start until its last answer is delivered.", {kNamespace}},
    kSeconds, kCycleBounds};
const metrics::Histogram cycle_work_time{{"centrifugo_shared_poll_cycle_work_duration_seconds",
    "The same, less the pauses that spread its polls.", {kNamespace}}, kSeconds, kCycleBounds};
const metrics::Histogram call_time{{"centrifugo_shared_poll_handler_duration_seconds",
    "Time for one poll of the backend.", {kTrigger, kNamespace}}, kSeconds, kCallBounds};
const metrics::Histogram permit_wait_time{{"centrifugo_shared_poll_sem_wait_duration_seconds",
    "Time that a poll waited at shared_poll.concurrency_limit.", {kTrigger, kNamespace}},
    kSeconds, kWaitBounds};
const metrics::Counter errors{{"centrifugo_shared_poll_handler_error_count",
    "Polls that failed, and items that could not be used.", {kTrigger, kNamespace}}};
const metrics::Counter items{{"centrifugo_shared_poll_items_count",
    "Keys polled, and the items of the answers by their effect.",
    {kTrigger, {"result", {"changed", "unchanged", "removed", "polled"}}, kNamespace}}};
const metrics::Histogram request_items{{"centrifugo_shared_poll_proxy_request_items",
    "Keys in one poll.", {kProxyName}}, metrics::Histogram::Kind::count, kItemBounds};
const metrics::Histogram answer_items{{"centrifugo_shared_poll_proxy_response_items",
    "Items in one answer.", {kProxyName}}, metrics::Histogram::Kind::count, kItemBounds};
const metrics::Counter notifications{{"centrifugo_shared_poll_notify_count",
    "Keys queued to be polled at once.", {kNamespace}}};
const metrics::Counter dropped_notifications{{"centrifugo_shared_poll_dropped_notify_count",
    "Direct publishes that a full queue dropped, and left to a poll.", {kNamespace}}};
const metrics::Counter publishes{{"centrifugo_shared_poll_publish_count",
    "Direct publishes that reached a tracked key.",
    {{"result", {"applied", "skipped"}}, kNamespace}}};
// clang-format on

}  // namespace gyre::poll_metrics
