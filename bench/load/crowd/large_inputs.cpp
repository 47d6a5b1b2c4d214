// One request or message from a file. The server may accept or refuse it; the report says which.

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

#include <fmt/core.h>

#include "bench/load/crowd/crowd_run.hpp"
#include "bench/load/crowd/crowds.hpp"
#include "bench/load/crowd/http_peer.hpp"

namespace gyre::load {
namespace {

std::string read_input(const CrowdPlan& plan) {
  std::ostringstream text;
  if (text << std::ifstream{plan.input_file}.rdbuf()) return text.str();
  throw Failure{plan.crowd + " needs --input, a file that is readable and not empty"};
}

}  // namespace

void send_request(CrowdRun& run) {
  const Target& target = run.plan().target;
  std::string bytes = read_input(run.plan());
  bytes.insert(bytes.find('\n') + 1, fmt::format("Host: {}\r\nX-API-Key: {}\r\n",
                                                 target.api.authority(), target.api_key));
  bool accepted = false;
  HttpPeer caller{run.poller(), run.server().api};
  caller.on_message = [&](const HttpMessage& response) {
    if (response.status() >= 500) {
      throw CheckFailure{fmt::format("the request was answered with {}", response.status())};
    }
    accepted = response.status() == 200 && !body_text(response).starts_with(R"({"error")");
    caller.close();
  };
  // It sends nothing until the run next polls.
  caller.open();
  caller.send(bytes);
  run.measure([&] { run.wait_for("the response", [&] { return !caller.is_open(); }); });
  run.report("accepted", accepted ? 1 : 0);
}

void send_message(CrowdRun& run) {
  const std::string commands = read_input(run.plan());
  auto unanswered = std::ranges::count(commands, '\n') + (commands.ends_with('\n') ? 0 : 1);
  std::string frame;
  append_client_frame(frame, Opcode::text, commands);

  auto clients = run.connect(1);
  JsonClient& client = clients.front();
  client.on_message = [&](std::string_view message) {
    // An error reply is left to the protocol, which closes the client.
    const bool success =
        message.starts_with(R"({"id":)") && message.find(R"("error":)") == message.npos;
    if (success) --unanswered;
    return success;
  };
  client.on_closed = [](const std::string& /*reason*/) {};
  run.measure([&] {
    client.send(frame);
    run.wait_for("the replies", [&] { return unanswered == 0 || !client.is_open(); });
  });
  run.report("accepted", unanswered == 0 ? 1 : 0);
}

}  // namespace gyre::load
