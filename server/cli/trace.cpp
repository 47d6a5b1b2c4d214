#include <algorithm>
#include <iostream>
#include <optional>
#include <span>

#include <nlohmann/json.hpp>

#include "config/schema/text.hpp"
#include "server/cli/blocking_connection.hpp"
#include "server/cli/client_commands.hpp"
#include "server/cli/target.hpp"
#include "server/cli/trace_format.hpp"
#include "server/http_client/reply.hpp"
#include "server/transport/monitor_stream.hpp"
#include "util/strings.hpp"

namespace gyre::cli {
namespace {

constexpr std::size_t kMaxTraceLineBytes = std::size_t{1} << 20;

/// Opens a trace with the server API, and prints its lines as they arrive.
class TracePrinter {
 public:
  /// Borrows its arguments.
  TracePrinter(const config::Config& config, const ServerArguments& server,
               const TraceArguments& arguments)
      : api_{config.http_api},
        arguments_{arguments},
        target_{find_api_target(config, server, "trace")} {}

  void run() try {
    HttpClient::Request request = target_.request;
    request.body =
        nlohmann::json{{"user", arguments_.user}, {"channel", arguments_.channel}}.dump();
    const auto prepared = prepare_request(request);
    if (!prepared) throw CliError{target_.describe_failure(prepared.error().message)};

    BlockingConnection connection{prepared->origin, request.timeout};
    connection.write(prepared->bytes);
    while (std::cout.flush()) receive(read_from(connection));
  } catch (const RetryableError& error) {
    throw CliError{target_.describe_failure(error.what())};
  } catch (const nlohmann::json::exception&) {
    throw not_a_trace();
  }

 private:
  CliError not_a_trace() const {
    return CliError{target_.redacted_url() + " did not answer with a trace"};
  }

  std::string_view read_from(BlockingConnection& connection) const {
    // A quiet trace may send nothing for nearly two periods, however short the timeout is.
    const Duration limit = std::max<Duration>(target_.request.timeout, 3 * MonitorStream::kPeriod);
    for (const TimePoint deadline = SystemClock{}.now() + limit; SystemClock{}.now() < deadline;) {
      if (const std::optional<std::string_view> input = connection.read()) return *input;
    }
    throw RetryableError{"no answer in " + config::format_duration(limit)};
  }

  // An empty `input` is the end of the stream.
  void receive(std::string_view input) {
    do {
      const std::span<char> buffer = reply_.prepare();
      const std::size_t size = input.copy(buffer.data(), buffer.size());
      input.remove_prefix(size);
      const HttpReplyParser::Result progress = reply_.commit(size);
      if (reply_.status() == 200) print_lines();
      if (!progress) throw RetryableError{progress.error().message};
      if (*progress == HttpReplyParser::Progress::done) throw CliError{describe_end()};
    } while (!input.empty());
  }

  std::string describe_end() {
    if (reply_.status() == 200) return "the trace has ended" + end_reason_;
    const auto body =
        nlohmann::json::parse(reply_.take_body(), nullptr, /*allow_exceptions=*/false);
    if (!body.contains("error")) return describe_api_status(api_, target_, reply_.status());
    const nlohmann::json& error = body.at("error");
    return describe_api_error({error.at("code").get<std::uint32_t>(), error.value("message", "")});
  }

  void print_lines() {
    unprinted_ += reply_.take_body();
    std::string_view rest = unprinted_;
    while (rest.find('\n') != std::string_view::npos) print(take_until("\n", rest));
    if (rest.size() > kMaxTraceLineBytes) throw not_a_trace();
    unprinted_.erase(0, unprinted_.size() - rest.size());
  }

  void print(std::string_view text) {
    const auto line = nlohmann::json::parse(text);
    if (line.empty()) return;
    if (line.at("kind") == "end") end_reason_ = ": " + escape_controls(line.value("reason", ""));
    std::cout << (arguments_.json ? escape_controls(text) : format_trace_line(line)) << '\n';
  }

  const config::HttpApi& api_;
  const TraceArguments& arguments_;
  const Target target_;
  HttpReplyParser reply_{target_.request};
  std::string unprinted_;  // The start of a line.
  std::string end_reason_;
};

}  // namespace

void trace(const config::Config& config, const ServerArguments& server,
           const TraceArguments& arguments) {
  TracePrinter{config, server, arguments}.run();
}

}  // namespace gyre::cli
