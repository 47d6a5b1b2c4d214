#include "server/consumers/metrics.hpp"

namespace gyre::consumers {
namespace {

const metrics::Label kConsumerName{.name = "consumer_name", .extra_values = 64};

}  // namespace

const metrics::Counter processed_messages{{"centrifugo_consumers_messages_processed_total",
                                           "Messages that a consumer has run or dropped.",
                                           {kConsumerName}}};
const metrics::Counter dropped_messages{
    {"gyre_consumer_dropped_messages_total",
     "Messages that could never succeed, in at least one of their channels.",
     {kConsumerName}}};
const metrics::Counter failed_attempts{{"centrifugo_consumers_errors_total",
                                        "Failed attempts to read, run or acknowledge messages.",
                                        {kConsumerName}}};
const metrics::Sampled source_up{
    {"gyre_consumer_up", "Whether the consumer can read from its source.", {kConsumerName}}};
const metrics::Sampled waiting_messages{
    {"gyre_consumer_lag_messages", "Messages that wait in the source.", {kConsumerName}}};

}  // namespace gyre::consumers
