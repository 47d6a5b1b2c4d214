#include "server/consumers/consumers.hpp"

#include <stdexcept>
#include <utility>

#include "server/consumers/kafka/kafka_source.hpp"
#include "server/consumers/postgres/outbox.hpp"
#include "server/consumers/redis_stream/redis_stream_source.hpp"
#include "server/runtime/log.hpp"

namespace gyre::consumers {
namespace {

std::unique_ptr<Source> make_source(Consumer& consumer) {
  switch (consumer.config().type) {
    case config::ConsumerType::postgresql:
      return postgres::make_outbox(consumer);
    case config::ConsumerType::kafka:
      return make_kafka_source(consumer);
    case config::ConsumerType::redis_stream:
      return make_redis_stream_source(consumer);
    default:
      throw std::logic_error{"the consumer " + consumer.name() + " has a type without a source"};
  }
}

}  // namespace

Consumers::Consumers(const std::vector<config::Consumer>& config, ApiContext node, Loop& loop)
    : node_{std::move(node)}, loop_{loop} {
  const Loop::Scope scope{loop_};
  for (const config::Consumer& item : config) {
    if (!item.enabled) continue;
    auto consumer = std::make_unique<Consumer>(item, node_, loop_);
    auto source = make_source(*consumer);
    entries_.push_back({std::move(consumer), std::move(source)});
  }
}

Consumers::~Consumers() {
  const Loop::Scope scope{loop_};
  stopping_ = {};
  entries_.clear();
}

Async<SourceResult<>> Consumers::open() {
  for (const Entry& entry : entries_) {
    auto opening = entry.source->open();
    const SourceResult<> opened = co_await opening;
    if (!opened) {
      co_return SourceError{"consumers[" + entry.consumer->name() + "]: " + opened.error().message};
    }
    entry.consumer->set_up();
  }
  co_return Done{};
}

void Consumers::start() {
  is_started_ = true;
  for (const Entry& entry : entries_) {
    log::info("consuming", {{"consumer", entry.consumer->name()}});
    entry.source->start();
  }
}

bool Consumers::stop(TimePoint deadline) {
  if (entries_.empty()) return true;
  if (!has_stopped_.valid()) {
    has_stopped_ = stopped_.get_future();
    loop_.post([this] { stopping_ = stop_sources(); });
  }
  return has_stopped_.wait_until(deadline) == std::future_status::ready;
}

Async<> Consumers::stop_sources() {
  std::vector<Async<>> sources;
  for (const Entry& entry : entries_) {
    if (is_started_) sources.push_back(entry.source->stop());
  }
  for (Async<>& source : sources) co_await source;
  stopped_.set_value();
  co_return Done{};
}

}  // namespace gyre::consumers
