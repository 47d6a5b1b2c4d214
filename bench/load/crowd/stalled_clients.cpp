// Clients that stop reading. Each has a channel of its own, so their queues share no bytes.

#include <algorithm>
#include <list>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"
#include "bench/load/crowd/raw_request.hpp"

namespace gyre::load {
namespace {

constexpr std::size_t bytes_per_call = 2 << 20;
/// The run fails if the server has not dropped half of the clients after this much for each.
constexpr std::size_t max_bytes_per_client = 64 << 20;

std::size_t publications_per_call(const CrowdRun& run) {
  return bytes_per_call / run.plan().payload_bytes;
}

/// Publishes in one call to `count` numbered channels, starting at number `first`.
void publish_to_each(CrowdRun& run, std::string_view name, std::size_t first, std::size_t count) {
  const Payloads payloads{run.plan().payload_bytes, 1};
  std::string body = R"({"commands":[)";
  for (std::size_t number = first; number < first + count; ++number) {
    body += fmt::format(R"({{"publish":{{"channel":"{}{}","data":)", run.channel(name), number);
    payloads.append(body, number);
    body += number + 1 < first + count ? "}}," : "}}]}";
  }
  expect_success(run.call("batch", body));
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
  auto clients = run.connect(count, [&](std::size_t client) {
    return std::vector{run.channel(fmt::format("inbox{}", client))};
  });
  for (JsonClient& client : clients) {
    client.stop_reading();
    client.on_closed = [](const std::string& /*reason*/) {};
  }

  run.measure([&] {
    const std::size_t goal = count_clients(run) - count / 2;
    const std::size_t per_call = publications_per_call(run);
    for (std::size_t sent = 0; count_clients(run) > goal; sent += run.plan().payload_bytes) {
      if (sent > max_bytes_per_client) throw CheckFailure{"the server keeps its stalled clients"};
      for (std::size_t first = 0; first < count; first += per_call) {
        publish_to_each(run, "inbox", first, std::min(per_call, count - first));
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
  for (std::size_t sent = 0; sent < run.scaled(128 << 20); sent += bytes_per_call) {
    publish_to_each(run, "archive", 0, publications_per_call(run));
  }

  const std::string header =
      "GET /health HTTP/1.1\r\nHost: gyre\r\nCookie: " + std::string(60'000, 'x');
  std::list<RawRequest> requests;
  std::size_t headers = 0;
  flood_stalled_clients(run, run.scaled(4000), [&] {
    requests.remove_if([](const RawRequest& request) { return !request.is_open(); });
    for (const std::size_t end = headers + run.scaled(50); headers < end; ++headers) {
      requests.emplace_back(run.poller(), run.server().clients, header);
    }
    run.wait_for("the headers to be sent",
                 [&] { return std::ranges::none_of(requests, &RawRequest::has_unsent); });
  });
  run.report("unfinished_headers", static_cast<double>(headers));
}

}  // namespace gyre::load
