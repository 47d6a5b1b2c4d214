#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "config/config.hpp"
#include "queue/channel.hpp"
#include "server/api/settings.hpp"
#include "server/http/router.hpp"
#include "server/runtime/async.hpp"
#include "server/runtime/reloadable.hpp"

namespace gyre {

class ClientRegistry;
class Engines;
class Hub;

/// Samples what no event reports, such as a loop's lag, and serves all metrics. A thread of its own
/// renders them from what the loops have counted so far, so a scrape waits for no other loop.
///
/// Threads: made before the loops start, and destroyed after they stop. Ownership: borrows its
/// arguments.
class Monitor {
 public:
  Monitor(const config::Config& config, LoopGroup& loops, const Engines& engines, const Hub& hub,
          const ClientRegistry& clients);
  ~Monitor();

  /// Serves the metrics to trusted senders, if they are enabled. Borrows `settings`.
  void add_route(Router& router, const Reloadable<ApiSettings>& settings) const;

 private:
  class LoopProbe;
  using Scrape = Completion<std::string>;

  Async<HttpResponse> respond(Loop& loop) const;
  void sample_metrics() const;
  static void serve_scrapes(const Receiver<Scrape>& scrapes);

  const config::Config& config_;
  const Engines& engines_;
  const Hub& hub_;
  const ClientRegistry& clients_;
  std::vector<std::unique_ptr<LoopProbe>> probes_;  // By loop.
  std::jthread scrape_thread_;
  Sender<Scrape> scrapes_;  // Last, because destroying it ends the thread.
};

}  // namespace gyre
