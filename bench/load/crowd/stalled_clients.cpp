// Clients that stop reading. Each has a channel of its own, so their queues share no bytes.

#include <algorithm>
#include <list>
#include <string>
#include <vector>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"
#include "bench/load/crowd/http_peer.hpp"

namespace gyre::load {
namespace {

constexpr std::size_t bytes_per_call = 2 << 20;
/// More receive buffers of the default size would put the kernel under TCP memory pressure, which
/// slows every connection on the machine.
constexpr std::size_t max_full_receive_buffers = 5000;
/// The run fails if the server has not dropped half of the clients after this much for each.
constexpr std::size_t max_bytes_per_client = 64 << 20;

std::size_t publications_per_call(const CrowdRun& run) {
  return bytes_per_call / run.plan().payload_bytes;
}

/// Publishes in one call to the channels from index `first` on, as many as fit in a call.
void publish_to_each(CrowdRun& run, const std::vector<std::string>& channels, std::size_t first) {
  const std::size_t end = std::min(first + publications_per_call(run), channels.size());
  const Payloads payloads{run.plan().payload_bytes, 1};
  expect_success(run.call("batch", batch_request(channels, payloads, first, end)));
}

std::size_t count_clients(CrowdRun& run) {
  constexpr std::string_view key = R"("num_clients":)";
  const std::string info = run.call("info", "{}");
  const std::size_t at = info.find(key);
  return at == std::string::npos ? 0 : leading_number(info.substr(at + key.size()));
}

/// Publishes to `count` stalled clients until the server has dropped half of them. `after_call`
/// runs after each call of the API.
void flood_stalled_clients(CrowdRun& run, std::size_t count, const CrowdRun::Step& after_call) {
  const std::vector inboxes = numbered_names(run.channel("inbox"), 0, count);
  auto clients = run.connect(count, [&](std::size_t index) { return std::vector{inboxes[index]}; });
  for (JsonClient& client : clients) {
    client.stop_reading();
    if (count > max_full_receive_buffers) client.shrink_receive_buffer();
    client.on_closed = [](const std::string& /*reason*/) {};
  }

  run.measure([&] {
    const std::size_t goal = count_clients(run) - count / 2;
    for (std::size_t sent = 0; count_clients(run) > goal; sent += run.plan().payload_bytes) {
      if (sent > max_bytes_per_client) throw CheckFailure{"the server keeps its stalled clients"};
      for (std::size_t first = 0; first < count; first += publications_per_call(run)) {
        publish_to_each(run, inboxes, first);
        after_call();
      }
    }
  });
  run.report("clients", static_cast<double>(count));
}

}  // namespace

void stall_clients(CrowdRun& run) {
  flood_stalled_clients(run, run.scaled(10'000), [] {});
}

void overload(CrowdRun& run) {
  const std::vector archives =
      numbered_names(run.channel("archive"), 0, publications_per_call(run));
  for (std::size_t sent = 0; sent < run.scaled(128 << 20); sent += bytes_per_call) {
    publish_to_each(run, archives, 0);
  }

  const std::string header =
      "GET /health HTTP/1.1\r\nHost: gyre\r\nCookie: " + std::string(60'000, 'x');
  std::list<HttpPeer> requests;
  std::size_t headers = 0;
  flood_stalled_clients(run, run.scaled(4000), [&] {
    requests.remove_if([](const HttpPeer& request) { return !request.is_open(); });
    for (const std::size_t end = headers + run.scaled(50); headers < end; ++headers) {
      HttpPeer& request = requests.emplace_back(run.poller(), run.server().clients);
      request.on_message = [&request](const HttpMessage& /*refusal*/) { request.close(); };
      request.open();
      request.send(header);
    }
    run.wait_for("the headers to be sent",
                 [&] { return std::ranges::none_of(requests, &HttpPeer::has_unsent); });
  });
  run.report("unfinished_headers", static_cast<double>(headers));
}

}  // namespace gyre::load
