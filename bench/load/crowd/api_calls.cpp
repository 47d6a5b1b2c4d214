// Calls of the server API that concern many channels or many connections.

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"

namespace gyre::load {
namespace {

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != text.npos; at += part.size()) ++count;
  return count;
}

std::string broadcast_request(const std::vector<std::string>& channels, std::string_view data,
                              std::string_view key = "") {
  return fmt::format(R"({{"channels":["{}"],"data":{},"idempotency_key":"{}"}})",
                     fmt::join(channels, R"(",")"), data, key);
}

void expect_in_history(CrowdRun& run, std::string_view channel, std::string_view data) {
  const std::string history =
      run.call("history", fmt::format(R"({{"channel":"{}","limit":-1}})", channel));
  if (occurrences(history, data) == 1) return;
  throw CheckFailure{fmt::format("the history of {} is wrong: {}", channel, quote(history))};
}

}  // namespace

void list_channels(CrowdRun& run, bool matching) {
  constexpr std::size_t each = 100;
  const auto clients = run.connect(run.scaled(5000), [&](std::size_t client) {
    return numbered_names(run.channel("number"), client * each, each);
  });
  const std::string request =
      matching ? "{}" : fmt::format(R"({{"pattern":"{}"}})", run.channel("*x"));
  std::string response;
  run.measure([&] { response = run.call("channels", request); });

  expect_success(response);
  const std::string opening = '"' + run.channel("number");
  std::vector<bool> listed(matching ? clients.size() * each : 0);
  for (std::size_t at = 0; (at = response.find(opening, at)) != std::string::npos;) {
    const std::string_view entry = std::string_view{response}.substr(at += opening.size());
    const std::size_t number = leading_number(entry);
    if (number >= listed.size() || listed[number] ||
        !entry.starts_with(fmt::format(R"({}":{{"num_clients":1}})", number))) {
      throw CheckFailure{"the list of channels is wrong at " + quote(entry)};
    }
    listed[number] = true;
  }
  if (std::ranges::count(listed, false) > 0) throw CheckFailure{"the list lacks a channel"};
}

void page_through_presence(CrowdRun& run) {
  const std::string room = run.channel("room");
  const auto clients =
      run.connect(run.scaled(15'000), [&](std::size_t /*client*/) { return std::vector{room}; });
  std::size_t pages = 0;
  const auto list_room = [&] {
    constexpr std::string_view cursor_key = R"("cursor":")";
    std::size_t listed = 0;
    std::string cursor;
    do {
      const std::string page = run.call(
          "presence", fmt::format(R"({{"channel":"{}","limit":100,"cursor":"{}"}})", room, cursor));
      expect_success(page);
      ++pages;
      listed += occurrences(page, R"("client":)");
      const std::size_t at = page.rfind(cursor_key);
      cursor = at == std::string::npos ? "" : page.substr(at + cursor_key.size());
      cursor.resize(std::min(cursor.find('"'), cursor.size()));
    } while (!cursor.empty());
    if (listed == clients.size()) return;
    throw CheckFailure{fmt::format("the pages list {} of {} clients", listed, clients.size())};
  };
  run.measure([&] {
    while (pages < 1500) list_room();
  });
  run.report("pages", static_cast<double>(pages));
}

void revoke_tokens(CrowdRun& run) {
  auto clients = run.connect(run.scaled(15'000));
  const std::size_t calls = run.scaled(300);
  std::size_t closed = 0;
  std::size_t answered = 0;
  // Each call has a connection of its own, which the server has accepted before they start.
  std::deque<ApiClient> callers;
  while (callers.size() < calls) {
    callers.emplace_back(run.poller(), run.server().api, run.plan().target.api_key)
        .call("info", "{}", [&](const std::string& /*body*/) { ++answered; });
  }
  run.wait_for("the callers to connect", [&] { return answered == calls; });
  answered = 0;

  const auto revoke = [&] {
    for (std::size_t call = 0; call < calls; ++call) {
      const std::size_t victim = call * clients.size() / calls;
      clients[victim].on_closed = [&](const std::string& reason) {
        if (reason.find("(3500)") == std::string::npos) throw CheckFailure{reason};
        ++closed;
      };
      callers[call].call("revoke_token", fmt::format(R"({{"uid":"{}"}})", victim),
                         [&](const std::string& body) {
                           expect_success(body);
                           ++answered;
                         });
    }
  };
  run.measure_at_once(revoke, [&] {
    run.wait_for("the revoked tokens' connections to close",
                 [&] { return answered == calls && closed == calls; });
  });
}

void broadcast_into_history(CrowdRun& run) {
  const std::string bystander = run.channel("bystander");
  expect_success(run.call("broadcast", broadcast_request({bystander}, R"("kept")")));
  const std::vector channels = numbered_names(run.channel("number"), 0, run.scaled(10'000));
  std::string data;
  Payloads{100'000, 1}.append(data, 0);
  const std::string request = broadcast_request(channels, data);
  std::string response;
  run.measure([&] { response = run.call("broadcast", request); });

  if (occurrences(response, R"("offset":1,)") != channels.size()) {
    throw CheckFailure{"not every channel stored the broadcast: " + quote(response)};
  }
  for (std::size_t index = 0; index < channels.size(); index += 100) {
    expect_in_history(run, channels[index], data);
  }
  expect_in_history(run, bystander, R"("kept")");
}

void broadcast_with_keys(CrowdRun& run) {
  const std::vector channels = numbered_names(run.channel("number"), 0, run.scaled(10'000));
  const auto broadcast = [&](std::size_t call) {
    return run.call("broadcast", broadcast_request(channels, "0", fmt::format("key-{:032}", call)));
  };
  const std::size_t calls = run.scaled(300);
  std::string first;
  std::size_t refused = 0;
  run.measure([&] {
    for (std::size_t call = 0; call < calls; ++call) {
      const std::string response = broadcast(call);
      // A server that has no room for a key may refuse, but only with a temporary error.
      const std::size_t errors = occurrences(response, R"("error":)");
      const std::size_t stored = occurrences(response, R"("offset":)");
      const std::size_t temporary =
          occurrences(response, R"("code":100,)") + occurrences(response, R"("code":111,)");
      if (temporary != errors || (stored + errors != channels.size() && stored + errors != 1)) {
        throw CheckFailure{"a broadcast was answered with " + quote(response)};
      }
      refused += channels.size() - stored;
      if (call == 0) first = response;
    }
  });
  expect_success(first);
  if (broadcast(0) != first) throw CheckFailure{"the first broadcast's key was forgotten"};
  run.report("refused", static_cast<double>(refused));
}

}  // namespace gyre::load
