#include "server/consumers/kafka/statistics.hpp"

#include <set>

#include <nlohmann/json.hpp>

namespace gyre::consumers::kafka {
namespace {

using Json = nlohmann::json;

const Json& member_of(const Json& object, const char* name) {
  static const Json absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

// An offset or an id that librdkafka does not know is negative.
std::int64_t number_in(const Json& object, const char* name) {
  const Json& value = member_of(object, name);
  return value.is_number_integer() ? value.get<std::int64_t>() : -1;
}

}  // namespace

Statistics Statistics::parse(std::string_view json, bool reads_uncommitted) {
  const Json report = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  Statistics statistics;
  statistics.reaches_coordinator = member_of(member_of(report, "cgrp"), "state") == "up";
  statistics.has_joined = member_of(member_of(report, "cgrp"), "join_state") == "steady";

  std::set<std::int64_t> connected;
  for (const Json& broker : member_of(report, "brokers")) {
    const std::int64_t id = number_in(broker, "nodeid");
    if (id >= 0 && member_of(broker, "state") == "UP") connected.insert(id);
  }
  for (const auto& topic : member_of(report, "topics").items()) {
    for (const Json& partition : member_of(topic.value(), "partitions")) {
      const auto number = static_cast<std::int32_t>(number_in(partition, "partition"));
      statistics.partitions[{topic.key(), number}] = {
          .reaches_leader = connected.contains(number_in(partition, "broker")),
          .end_offset = number_in(partition, reads_uncommitted ? "hi_offset" : "ls_offset"),
          .untaken_offset =
              number_in(partition, "next_offset") - number_in(partition, "fetchq_cnt"),
          .committed_offset = number_in(partition, "committed_offset"),
      };
    }
  }
  return statistics;
}

}  // namespace gyre::consumers::kafka
