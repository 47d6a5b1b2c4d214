#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <vector>

#include <nlohmann/json.hpp>

#include "proto/json_writer.hpp"
#include "server/cli/client_commands.hpp"
#include "server/cli/line_reader.hpp"
#include "server/cli/target.hpp"
#include "server/runtime/memory_shares.hpp"

namespace gyre::cli {
namespace {

// The server runs a batch's commands one after another, and each may wait for a disk.
constexpr std::size_t kMaxBatchCommands = 100;
constexpr std::size_t kMaxBatchSize = 256 * 1024;
constexpr std::string_view kBatchStart = R"({"commands":[)";
constexpr std::string_view kBatchEnd = "]}";

struct PublishReply {
  std::string result;  // Empty if it was refused.
  proto::Error error;
};

/// Empty if `body` is not the response to a batch of commands of `method`.
std::vector<PublishReply> read_batch_reply(std::string_view body, const char* method) try {
  std::vector<PublishReply> replies;
  const auto response = nlohmann::ordered_json::parse(body);
  for (const auto& reply : response.at("replies")) {
    if (const auto error = reply.find("error"); error != reply.end()) {
      replies.push_back(
          {.error = {error->at("code").get<std::uint32_t>(), error->value("message", "")}});
      if (replies.back().error.code == 0) return {};
    } else {
      replies.push_back({.result = reply.at(method).dump()});
    }
  }
  return replies;
} catch (const nlohmann::json::exception&) {
  return {};
}

std::string line_span(std::size_t first, std::size_t last) {
  if (first == last) return "line " + std::to_string(first);
  return "lines " + std::to_string(first) + " to " + std::to_string(last);
}

/// Publishes in order and in batches, with one call in flight. After a failure it reports what
/// became of each line, and sends nothing more. Line 0 stands for data given on the command line.
class BatchPublisher {
 public:
  /// Borrows its arguments.
  BatchPublisher(const config::Config& config, const ServerArguments& server,
                 const PublishArguments& arguments)
      : api_{config.http_api},
        arguments_{arguments},
        target_{find_api_target(config, server, "batch")} {}

  std::size_t max_body_size() const {
    return static_cast<std::size_t>(
        api_.max_request_body_size.value_or(memory_shares::kApiBody.max_bytes));
  }

  void add(std::size_t line, std::string_view data) {
    const std::string command = command_for(line, data);
    const std::size_t size = kBatchStart.size() + command.size() + kBatchEnd.size();
    if (size > max_body_size()) reject_line(line, too_long());
    if (commands_.size() + 1 + size > std::min(kMaxBatchSize, max_body_size())) flush();
    if (!commands_.empty()) commands_ += ',';
    commands_ += command;
    lines_.push_back(line);
    if (lines_.size() == kMaxBatchCommands) flush();
  }

  void flush() {
    if (lines_.empty()) return;
    const std::vector<PublishReply> replies = send_batch();
    std::size_t refused = 0;
    for (std::size_t i = 0, first = 0; i < replies.size(); ++i) {
      const auto& [result, error] = replies[i];
      if (arguments_.verbose && error.code == 0) std::cout << result << '\n';
      if (i + 1 < replies.size() && replies[i + 1].error == error) continue;
      if (error.code != 0) {
        if (arguments_.data) throw CliError{describe(error)};
        std::cerr << "error: " << line_span(lines_[first], lines_[i]) << ": " << describe(error)
                  << '\n';
        refused += i + 1 - first;
      }
      first = i + 1;
    }
    std::cout.flush();
    published_ += replies.size() - refused;
    if (refused > 0) {
      throw CliError{"published " + std::to_string(published_) + ", and sent nothing after line " +
                     std::to_string(lines_.back())};
    }
    lines_.clear();
    commands_.clear();
  }

 private:
  static std::string too_long() { return "is too long for http_api.max_request_body_size"; }

  const char* method() const { return arguments_.key ? "map_publish" : "publish"; }

  std::string describe(const proto::Error& error) const {
    const bool lacks_key = error.message.find("map_publish") != std::string::npos;
    return lacks_key ? "the channel is a map; give --map-key" : describe_api_error(error);
  }

  std::string command_for(std::size_t line, std::string_view data) {
    if (data.size() > max_body_size()) reject_line(line, too_long());
    std::optional<std::string> quoted;
    if (arguments_.text) {
      quoted = proto::to_json_string(data);
      if (!quoted) reject_line(line, "is not UTF-8");
    }
    std::string command;
    proto::JsonWriter json{command};
    json.begin_object().key(method()).begin_object().key("channel").string(arguments_.channel);
    if (arguments_.key) json.key("key").string(*arguments_.key);
    if (!json.key("data").raw(quoted ? std::string_view{*quoted} : data)) {
      reject_line(line, "is not JSON; --text sends it as a JSON string");
    }
    if (!arguments_.tags.empty()) {
      json.key("tags").begin_object();
      for (const auto& [name, value] : arguments_.tags) json.key(name).string(value);
      json.end_object();
    }
    json.end_object().end_object();
    return command;
  }

  [[noreturn]] void reject_line(std::size_t line, const std::string& problem) {
    if (arguments_.data) throw CliError{"the data " + problem};
    flush();
    throw CliError{line_span(line, line) + ' ' + problem + " (published " +
                   std::to_string(published_) + ", all before it)"};
  }

  /// Sends the batch, and returns one reply for each command.
  std::vector<PublishReply> send_batch() {
    HttpClient::Request request = target_.request;
    request.body.append(kBatchStart).append(commands_).append(kBatchEnd);
    const HttpClient::Result response = call(*http_, std::move(request));
    if (!response) {
      const std::string& cause = response.error().message;
      fail_call(target_.describe_failure(cause),
                cause.ends_with("request") || cause.ends_with("reply"));
    }
    if (response->status != 200) {
      fail_call(describe_api_status(api_, target_, response->status), response->status >= 500);
    }
    std::vector<PublishReply> replies = read_batch_reply(response->body, method());
    if (replies.size() != lines_.size()) {
      fail_call(target_.redacted_url() + " did not answer as the server API does", true);
    }
    return replies;
  }

  [[noreturn]] void fail_call(const std::string& cause, bool may_have_published) const {
    if (arguments_.data)
      throw CliError{may_have_published ? cause + " (it may have been published)" : cause};
    const std::string rest = may_have_published
                                 ? "and perhaps " + line_span(lines_.front(), lines_.back())
                                 : "all before line " + std::to_string(lines_.front());
    throw CliError{cause + " (published " + std::to_string(published_) + ", " + rest + ')'};
  }

  const config::HttpApi& api_;
  const PublishArguments& arguments_;
  const Target target_;
  const std::unique_ptr<HttpClient> http_ = make_blocking_http_client();
  std::string commands_;
  std::vector<std::size_t> lines_;  // Of those commands.
  std::size_t published_ = 0;
};

}  // namespace

void publish(const config::Config& config, const ServerArguments& server,
             const PublishArguments& arguments) {
  BatchPublisher publisher{config, server, arguments};
  if (arguments.data) {
    publisher.add(0, *arguments.data);
    return publisher.flush();
  }

  if (::isatty(STDIN_FILENO) != 0) std::cerr << "note: each line is published; Ctrl-D ends\n";
  LineReader input{publisher.max_body_size()};
  for (std::size_t number = 1;; ++number) {
    // Send what there is rather than wait for more input.
    if (!input.is_ready()) publisher.flush();
    const std::optional<std::string> line = input.next();
    if (!line) return publisher.flush();
    const bool blank = line->size() <= publisher.max_body_size() &&
                       line->find_first_not_of(" \t") == std::string::npos;
    if (arguments.text || !blank) publisher.add(number, *line);
  }
}

}  // namespace gyre::cli
