#include "server/node/monitor.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <utility>

#include "server/client/registry.hpp"
#include "server/http/trusted_sources.hpp"
#include "server/hub/hub.hpp"
#include "server/metrics/process.hpp"
#include "server/metrics/series.hpp"
#include "server/node/engines.hpp"
#include "server/runtime/log_throttle.hpp"
#include "util/version.hpp"

namespace gyre {
namespace {

constexpr std::chrono::milliseconds kLagInterval{100};
constexpr std::size_t kMaxWaitingScrapes = 64;
// A summary's quantiles cover the last one or two of these periods.
constexpr std::chrono::minutes kSummaryAge{1};

double in_seconds(Duration time) { return std::chrono::duration<double>{time}.count(); }

}  // namespace

// A repeating timer on one loop. It measures how late the loop runs, and samples the loop's state.
class Monitor::LoopProbe {
 public:
  explicit LoopProbe(Loop& loop) : loop_{loop}, due_{loop.now()} {
    loop.post([this] { sample_and_reschedule(loop_.now()); });
  }

  // Any thread.
  void sample_metrics(bool is_fed_by_redis) const {
    const std::size_t index = loop_.index();
    const Duration overdue = std::max(loop_.now() - due_.load(), Duration::zero());
    metrics::loop_overdue.at(index).set(in_seconds(overdue));
    metrics::mailbox_bytes.at(index).set(loop_.mailbox_bytes());
    if (is_fed_by_redis) metrics::redis_buffered.at(index).set(loop_.mailbox_size());
  }

 private:
  void on_timer() {
    const TimePoint now = loop_.now();
    metrics::loop_lag.at().observe(now - due_.load());
    sample_and_reschedule(now);
  }

  void sample_and_reschedule(TimePoint now) {
    if (now >= next_sample_) {
      next_sample_ = now + metrics::kSampleInterval;
      sample();
    }
    due_ = metrics::switches.enabled ? now + kLagInterval : next_sample_;
    loop_.schedule(timer_, due_.load());
  }

  void sample() {
    const StalledWriters::Totals before =
        std::exchange(stalled_, loop_.flushes().stalled().totals());
    metrics::queued_bytes.at().add(stalled_.bytes - before.bytes);
    metrics::stalled_connections.at().add(stalled_.writers - before.writers);
    metrics::loop_cpu.at(loop_.index()).set(in_seconds(metrics::thread_cpu_time()));
    if (loop_.index() == 0) metrics::sample_cpu();
  }

  Loop& loop_;
  std::atomic<TimePoint> due_;
  TimePoint next_sample_;
  StalledWriters::Totals stalled_;  // This loop's share of the gauges.
  Timer timer_{Waker::to<&LoopProbe::on_timer>(*this)};
};

Monitor::Monitor(const config::Config& config, LoopGroup& loops, const Engines& engines,
                 const Hub& hub, const ClientRegistry& clients)
    : config_{config}, engines_{engines}, hub_{hub}, clients_{clients} {
  for (Loop& loop : loops) probes_.push_back(std::make_unique<LoopProbe>(loop));

  const config::Prometheus& options = config.prometheus;
  if (!options.enabled) return;
  metrics::switches = {.enabled = true,
                       .http_requests = options.instrument_http_handlers,
                       .recovered_publications = options.recovered_publications_histogram};
  metrics::build.at(version()).set(1);
  metrics::nodes.at().set(1);  // In a cluster, the list of nodes updates this.

  auto channel = Channel<Scrape>::bounded(kMaxWaitingScrapes);
  scrapes_ = std::move(channel.sender);
  scrape_thread_ = std::jthread{serve_scrapes, std::move(channel.receiver)};
  pthread_setname_np(scrape_thread_.native_handle(), "gyre-metrics");
}

Monitor::~Monitor() = default;

void Monitor::add_route(Router& router, const Reloadable<ApiSettings>& settings) const {
  if (!config_.prometheus.enabled) return;
  const auto check_sender = [&settings](const HttpRequest& request) -> std::optional<HttpResponse> {
    const auto cause = check_sender_is_trusted(settings.current().http_server, request);
    if (!cause) return std::nullopt;
    return refuse_untrusted(request, *cause);
  };
  router.add(config_.prometheus.handler_prefix,
             {.check_head = check_sender,
              .respond = [this](Loop& loop, const HttpRequest&) { return respond(loop); }});
}

Async<HttpResponse> Monitor::respond(Loop& loop) const {
  sample_metrics();
  Future<std::string> report{loop};
  if (scrapes_.try_send(report.completion()) != ChannelStatus::ok) {
    static log::Throttled refused{"scrape refused"};
    refused.info({{"status", 503}, {"reason", "64 scrapes are waiting already"}});
    co_return HttpResponse::text(503, "64 scrapes are waiting already\n");
  }
  std::string text = co_await report;
  co_return HttpResponse{200, "text/plain; version=0.0.4; charset=utf-8", std::move(text)};
}

void Monitor::sample_metrics() const {
  const Hub::Totals totals = hub_.totals();
  metrics::channels.at().set(totals.channels);
  metrics::subscriptions.at().set(totals.subscriptions);
  metrics::clients.at().set(clients_.client_count());
  metrics::users.at().set(clients_.user_count());
  engines_.sample_metrics();
  for (const auto& probe : probes_) {
    probe->sample_metrics(config_.effective_broker().type == config::EngineType::redis);
  }
}

void Monitor::serve_scrapes(const Receiver<Scrape>& scrapes) {
  using std::chrono::steady_clock;
  TimePoint next_aging = steady_clock::now() + kSummaryAge;
  std::optional<Scrape> scrape;
  while (scrapes.receive_until(scrape, next_aging) != ChannelStatus::closed) {
    if (steady_clock::now() >= next_aging) {
      next_aging = steady_clock::now() + kSummaryAge;
      metrics::Family::age_all();
    }
    if (!scrape) continue;
    metrics::read_process();
    (*scrape)(metrics::Family::render_all());
  }
}

}  // namespace gyre
