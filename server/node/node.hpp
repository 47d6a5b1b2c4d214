#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "server/runtime/clock.hpp"

namespace gyre {

/// One server, with its loops and all that runs on them.
///
/// Threads: one, which is none of the loops'.
class Node {
 public:
  virtual ~Node() = default;

  /// Accepts no client until the node knows all it must. Throws, with the cause, if it cannot.
  virtual void start() = 0;

  /// `config` comes from config::plan_reload(). Returns once every loop works by it. If it throws,
  /// nothing has changed.
  virtual void reconfigure(const config::Config& config) = 0;
  virtual bool uses_proxy(const std::string& key) const = 0;

  /// Turns unready, refuses new clients, and sends those it has away evenly over `period`. All
  /// else goes on. A loop calls `done` when the last client has been told, or stop() tells it.
  virtual void drain(Duration period, std::function<void()> done) = 0;

  /// What was unfinished at the deadline, if anything was. The node is then still running.
  virtual std::optional<std::string_view> stop(TimePoint deadline) = 0;
};

/// `config` has passed checkconfig, and outlives the node. Throws, with a line for the operator, if
/// it cannot listen.
std::unique_ptr<Node> make_node(const config::Config& config);

}  // namespace gyre
