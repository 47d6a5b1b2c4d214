#include "server/consumers/kafka/client.hpp"

#include <librdkafka/rdkafka_mock.h>

#include <cstddef>
#include <cstdint>

#include <gtest/gtest.h>

#include "tests/server/engine/server_process.hpp"

namespace gyre::consumers::kafka {
namespace {

TEST(KafkaClient, ClosesAfterItHasJoinedAndBeforeItIsAssignedAnything) {
  constexpr std::int32_t kBroker = 1;
  constexpr std::int16_t kSyncGroup = 14;
  const Owned<rd_kafka_t, rd_kafka_destroy> host{
      rd_kafka_new(RD_KAFKA_PRODUCER, rd_kafka_conf_new(), nullptr, 0)};
  const Owned<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> cluster{
      rd_kafka_mock_cluster_new(host.get(), 1)};
  rd_kafka_mock_topic_create(cluster.get(), "events", 1, 1);
  rd_kafka_mock_broker_push_request_error_rtts(cluster.get(), kBroker, kSyncGroup, 1,
                                               RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS, 0);
  config::Consumer config;
  config.kafka.brokers = {rd_kafka_mock_cluster_bootstraps(cluster.get())};
  config.kafka.topics = {"events"};
  config.kafka.consumer_group = "gyre";

  Client client{config};
  ASSERT_TRUE(client.open());
  ASSERT_TRUE(client.subscribe());
  testing::wait_until("the client to ask for its assignment", [&] {
    std::size_t errors_left = 1;
    rd_kafka_mock_broker_error_stack_cnt(cluster.get(), kBroker, kSyncGroup, &errors_left);
    return errors_left == 0;
  });

  client.close();
  EXPECT_TRUE(client.open());
}

}  // namespace
}  // namespace gyre::consumers::kafka
