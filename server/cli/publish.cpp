#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <vector>

#include "proto/codes.hpp"
#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "server/auth/reason.hpp"
#include "server/cli/blocking_io.hpp"
#include "server/cli/commands.hpp"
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

PublishReply read_publish_reply(proto::JsonReader& json) {
  PublishReply reply;
  for (json.enter_object(); json.next_key();) {
    if (json.key_is("publish")) {
      json.read_raw(reply.result);
    } else if (json.key_is("error")) {
      for (json.enter_object(); json.next_key();) {
        if (json.key_is("code")) {
          json.read(reply.error.code);
        } else if (json.key_is("message")) {
          json.read(reply.error.message);
        } else {
          json.skip();
        }
      }
    } else {
      json.skip();
    }
  }
  if (reply.result.empty() == (reply.error.code == 0)) json.fail("neither a result nor an error");
  return reply;
}

/// Empty if `body` is not the answer to a batch.
std::vector<PublishReply> read_batch_reply(std::string_view body) {
  std::vector<PublishReply> replies;
  proto::JsonReader json{body};
  for (json.enter_object(); json.next_key();) {
    if (!json.key_is("replies")) {
      json.skip();
      continue;
    }
    for (json.enter_array(); json.next_element();) replies.push_back(read_publish_reply(json));
  }
  if (!json.finish()) replies.clear();
  return replies;
}

std::string refusal_in_words(const proto::Error& error) {
  const std::string cause =
      "the server answered with " + std::to_string(error.code) + ' ' + quote(error.message);
  return cause + (error.code == proto::errors::unknown_channel.code ? "; it has no such namespace"
                                                                    : "; its log says why");
}

std::string line_span(std::size_t first, std::size_t last) {
  if (first == last) return "line " + std::to_string(first);
  return "lines " + std::to_string(first) + " to " + std::to_string(last);
}

/// Publishes in order, in batches, with one call in flight. After a failure it says what became of
/// each line, and sends no more. Line 0 is the data of the command line.
class BatchPublisher {
 public:
  /// Borrows all.
  BatchPublisher(const config::Config& config, const Access& access, const PublishOrder& order)
      : api_{config.http_api},
        order_{order},
        target_{find_target(config, access, api_.external ? Side::external : Side::internal,
                            api_.handler_prefix)} {
    HttpClient::Request& request = target_.request;
    request.method = "POST";
    request.url += request.url.ends_with('/') ? "batch" : "/batch";
    request.headers = {{"Content-Type", "application/json"}};
    if (!api_.key.empty()) request.headers.emplace_back("X-API-Key", api_.key);
  }

  std::size_t max_body_size() const {
    return static_cast<std::size_t>(
        api_.max_request_body_size.value_or(memory_shares::kApiBody.max_bytes));
  }

  void add(std::size_t line, std::string_view data) {
    const std::string command = command_for(line, data);
    const std::size_t size = kBatchStart.size() + command.size() + kBatchEnd.size();
    if (size > max_body_size()) refuse(line, too_long());
    if (commands_.size() + 1 + size > std::min(kMaxBatchSize, max_body_size())) flush();
    if (!commands_.empty()) commands_ += ',';
    commands_ += command;
    lines_.push_back(line);
    if (lines_.size() == kMaxBatchCommands) flush();
  }

  void flush() {
    if (lines_.empty()) return;
    const std::vector<PublishReply> replies = call();
    std::size_t refused = 0;
    for (std::size_t i = 0, first = 0; i < replies.size(); ++i) {
      const auto& [result, error] = replies[i];
      if (order_.verbose && error.code == 0) std::cout << result << '\n';
      if (i + 1 < replies.size() && replies[i + 1].error == error) continue;
      if (error.code != 0) {
        if (order_.data) throw Failure{refusal_in_words(error)};
        std::cerr << "error: " << line_span(lines_[first], lines_[i]) << ": "
                  << refusal_in_words(error) << '\n';
        refused += i + 1 - first;
      }
      first = i + 1;
    }
    std::cout.flush();
    published_ += replies.size() - refused;
    if (refused > 0) {
      throw Failure{"published " + std::to_string(published_) + ", and sent nothing after line " +
                    std::to_string(lines_.back())};
    }
    lines_.clear();
    commands_.clear();
  }

 private:
  static std::string too_long() { return "is too long for http_api.max_request_body_size"; }

  std::string command_for(std::size_t line, std::string_view data) {
    if (data.size() > max_body_size()) refuse(line, too_long());
    std::optional<std::string> quoted;
    if (order_.text) {
      quoted = proto::to_json_string(data);
      if (!quoted) refuse(line, "is not UTF-8");
    }
    std::string command;
    proto::JsonWriter json{command};
    json.begin_object().key("publish").begin_object().key("channel").string(order_.channel);
    if (!json.key("data").raw(quoted ? std::string_view{*quoted} : data)) {
      refuse(line, "is not JSON; --text sends it as a JSON string");
    }
    if (!order_.tags.empty()) {
      json.key("tags").begin_object();
      for (const auto& [name, value] : order_.tags) json.key(name).string(value);
      json.end_object();
    }
    json.end_object().end_object();
    return command;
  }

  [[noreturn]] void refuse(std::size_t line, const std::string& problem) {
    if (order_.data) throw Failure{"the data " + problem};
    flush();
    throw Failure{line_span(line, line) + ' ' + problem + " (published " +
                  std::to_string(published_) + ", all before it)"};
  }

  /// A reply for each command.
  std::vector<PublishReply> call() {
    HttpClient::Request request = target_.request;
    request.body.append(kBatchStart).append(commands_).append(kBatchEnd);
    const HttpClient::Result response = http_.call(std::move(request));
    if (!response) {
      const std::string& cause = response.error().message;
      give_up(target_.unreachable(cause), cause.ends_with("request") || cause.ends_with("reply"));
    }
    if (response->status == 401) {
      give_up(api_.key.empty() ? "the server wants an API key; name its configuration with "
                                 "--config, or set GYRE_HTTP_API_KEY"
                               : "the server refused the API key; check http_api.key",
              false);
    }
    if (response->status != 200) {
      give_up(target_.unexpected(response->status, "http_api.disabled"), response->status >= 500);
    }
    std::vector<PublishReply> replies = read_batch_reply(response->body);
    if (replies.size() != lines_.size()) {
      give_up(target_.shown() + " did not answer as the server API does", true);
    }
    return replies;
  }

  [[noreturn]] void give_up(const std::string& cause, bool in_doubt) const {
    if (order_.data) throw Failure{in_doubt ? cause + " (it may have been published)" : cause};
    const std::string rest = in_doubt ? "and perhaps " + line_span(lines_.front(), lines_.back())
                                      : "all before line " + std::to_string(lines_.front());
    throw Failure{cause + " (published " + std::to_string(published_) + ", " + rest + ')'};
  }

  const config::HttpApi& api_;
  const PublishOrder& order_;
  Target target_;
  HttpCaller http_;
  std::string commands_;
  std::vector<std::size_t> lines_;  // Of those commands.
  std::size_t published_ = 0;
};

}  // namespace

void publish(const config::Config& config, const Access& access, const PublishOrder& order) {
  BatchPublisher publisher{config, access, order};
  if (order.data) {
    publisher.add(0, *order.data);
    return publisher.flush();
  }

  if (::isatty(STDIN_FILENO) != 0) std::cerr << "note: each line is published; Ctrl-D ends\n";
  LineReader input{publisher.max_body_size()};
  for (std::size_t number = 1;; ++number) {
    // A line never waits for the next.
    if (!input.is_ready()) publisher.flush();
    const std::optional<std::string> line = input.next();
    if (!line) return publisher.flush();
    const bool blank = line->size() <= publisher.max_body_size() &&
                       line->find_first_not_of(" \t") == std::string::npos;
    if (order.text || !blank) publisher.add(number, *line);
  }
}

}  // namespace gyre::cli
