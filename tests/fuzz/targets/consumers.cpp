// Parts: a consumer's messages. Each has lines of `name:value` for its headers, an empty line and a
// body. They are run in command mode, with the header `method`, and in publication-data mode.

#include <vector>

#include "config/sections/postgres_dsn.hpp"
#include "tests/fuzz/offline_node.hpp"
#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {
namespace {

consumers::Message read_consumed_message(std::string_view text) {
  consumers::Message message{.identity = consumers::identity_of({text})};
  for (std::string_view line = take_part(text, "\n"); !line.empty(); line = take_part(text, "\n")) {
    const std::string_view name = take_part(line, ":");
    if (name == "method") message.method = line;
    message.headers.emplace_back(name, line);
  }
  message.body = text;
  return message;
}

}  // namespace

void fuzz_consumers(std::string_view input) {
  static_cast<void>(config::parse_postgres_dsn(input));
  std::vector<consumers::Message> messages;
  while (!input.empty()) messages.push_back(read_consumed_message(take_part(input)));

  OfflineNode node;
  node.add_subscribers();
  config::Consumer options{.name = "fuzz", .type = config::ConsumerType::kafka};
  for (const bool is_data_mode : {false, true}) {
    options.kafka.publication_data_mode.enabled = is_data_mode;
    require(node.consume(options, messages) == messages.size(),
            "no message blocks the others while the engine works");
  }
  node.finish();
}

}  // namespace gyre::fuzz
