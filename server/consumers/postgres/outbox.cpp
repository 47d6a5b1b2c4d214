#include "server/consumers/postgres/outbox.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <vector>

#include "server/consumers/postgres/listener.hpp"
#include "server/consumers/postgres/partition.hpp"
#include "server/runtime/log_throttle.hpp"
#include "server/runtime/process.hpp"
#include "util/strings.hpp"

namespace gyre::consumers::postgres {
namespace {

constexpr std::chrono::seconds kLagInterval{2};

class Outbox final : public Source {
 public:
  explicit Outbox(Consumer& consumer) : consumer_{consumer} {
    if (!config_.partition_notification_dsn.empty()) {
      notification_connector_.emplace(loop_, config_.partition_notification_dsn, config::Tls{});
    }
    while (std::ssize(partitions_) < config_.num_partitions) {
      partitions_.emplace_back(parts_, partitions_.size());
    }
  }

  Async<SourceResult<>> open() override {
    auto acquiring = pool_.acquire();
    const SourceResult<Pool::Lease> lease = co_await acquiring;
    if (!lease) co_return lease.error();
    auto preparing = table_.prepare(lease->connection());
    co_return co_await preparing;
  }

  void start() override {
    for (Partition& partition : partitions_) partition.start();
    measuring_ = measure_lag();
    if (config_.partition_notification_channel.empty()) return;
    listening_ = listen(consumer_, notification_connector_ ? *notification_connector_ : connector_,
                        [this](auto payload) { on_notification(payload); });
  }

  Async<> stop() override {
    listening_ = {};
    measuring_ = {};
    std::vector<Async<>> stopping;
    stopping.reserve(partitions_.size());
    for (Partition& partition : partitions_) stopping.push_back(partition.stop());
    for (Async<>& partition : stopping) co_await partition;
    co_return Done{};
  }

 private:
  /// The listener's connection counts towards the limit, but never takes the last one.
  std::size_t pool_size() const {
    const std::size_t limit =
        connector_.options().max_connections().value_or(std::max<std::size_t>(4, usable_cpus()));
    const bool has_listener = !config_.partition_notification_channel.empty() &&
                              config_.partition_notification_dsn.empty();
    return has_listener && limit > 1 ? limit - 1 : limit;
  }

  void on_notification(std::optional<std::string_view> payload) {
    if (!payload) {
      for (Partition& partition : partitions_) partition.notify();
      return;
    }
    const auto number = parse_integer<std::size_t>(*payload);
    if (number && *number < partitions_.size()) return partitions_[*number].notify();
    static log::Throttled line{
        "notification is not the number of one of the consumer's partitions"};
    line.warn({{"consumer", consumer_.name()}, {"payload", quote(*payload)}});
  }

  /// Counting takes a scan, so it is left out while every partition keeps up.
  Async<> measure_lag() {
    for (;;) {
      co_await sleep_for(loop_, kLagInterval);
      const bool is_behind = parts_.failing_partitions > 0 ||
                             std::ranges::any_of(partitions_, &Partition::may_have_rows);
      if (!is_behind) {
        consumer_.set_lag(0);
        continue;
      }
      // The partitions report whatever fails here.
      auto acquiring = pool_.acquire();
      const SourceResult<Pool::Lease> lease = co_await acquiring;
      if (!lease) continue;
      auto counting = table_.count(lease->connection());
      if (const auto rows = co_await counting; rows) consumer_.set_lag(*rows);
    }
  }

  Consumer& consumer_;
  Loop& loop_ = consumer_.loop();
  const config::PostgresConsumer& config_ = consumer_.config().postgresql;
  Connector connector_{loop_, config_.dsn, config_.tls};
  std::optional<Connector> notification_connector_;
  Pool pool_{loop_, connector_, pool_size()};
  Table table_{consumer_, connector_.options()};
  OutboxParts parts_{consumer_, connector_.options(), pool_, table_};
  std::deque<Partition> partitions_;
  Async<> measuring_;
  Async<> listening_;
};

}  // namespace

std::unique_ptr<Source> make_outbox(Consumer& consumer) {
  return std::make_unique<Outbox>(consumer);
}

}  // namespace gyre::consumers::postgres
