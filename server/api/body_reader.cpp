#include "server/api/body_reader.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace gyre::api {
namespace {

constexpr std::size_t kBytesPerStep = std::size_t{16} << 10;

// A payload is longer in base64 than in bytes, and other fields do not depend on its limit.
std::size_t max_field_bytes(const ApiContext& node) {
  return 2 * std::max(node.rules().max_publication_bytes(), std::size_t{4} << 20);
}

}  // namespace

// Finds the strings, arrays and objects that are longer than `max_bytes`. It follows only quotes
// and brackets, so unlike JsonReader it can stop after any byte.
struct BodyReader::Outline {
  // The batch, its list, a command and its parameters enclose a payload.
  static constexpr std::size_t kMaxDepth = proto::JsonReader::max_depth + 5;

  void scan(std::string_view text, std::size_t end) {
    for (; position < end && error.empty(); ++position) {
      const char c = text[position];
      if (!in_string) {
        scan_outside_string(c);
      } else if (c == '\\') {
        ++position;
      } else if (c == '"') {
        in_string = false;
        end_value();
      }
    }
    if (!in_string && position - last_mark > max_bytes) error = "a number or a space is too long";
  }

  void scan_outside_string(char c) {
    if (c == '"' || c == '[' || c == '{') {
      in_string = c == '"';
      starts.push_back(last_mark = position);
      if (starts.size() > kMaxDepth) error = "nested too deeply";
    } else if (c == ']' || c == '}') {
      end_value();
    } else if (c == ',') {
      last_mark = position;
    } else if (c == ':' && last_was_long) {
      error = "a key is too long";
    }
  }

  void end_value() {
    if (starts.empty()) return;
    last_mark = position;
    last_was_long = position - starts.back() > max_bytes;
    if (last_was_long) long_values.emplace(starts.back(), position + 1);
    starts.pop_back();
  }

  const std::size_t max_bytes;
  std::map<std::size_t, std::size_t>& long_values;
  std::vector<std::size_t> starts;  // Of the values that have not ended yet.
  std::size_t position = 0;
  std::size_t last_mark = 0;  // The position of the last quote, bracket or comma.
  bool in_string = false;
  bool last_was_long = false;
  std::string_view error;
};

BodyReader::BodyReader(Call call, std::string_view text)
    : call_{call}, text_{text}, max_field_bytes_{max_field_bytes(call.node)} {}

Async<> BodyReader::prepare() {
  Outline outline{max_field_bytes_, long_values_};
  while (outline.position < text_.size() && outline.error.empty()) {
    co_await MaybeYield{call_.loop, Work::api};
    outline.scan(text_, std::min(outline.position + kBytesPerStep, text_.size()));
  }
  if (outline.error.empty() && outline.starts.empty()) co_return Done{};
  json_.skip_unchecked_to(outline.position);
  json_.fail(outline.error.empty() ? "a string, an array or an object never ends" : outline.error);
  co_return Done{};
}

bool BodyReader::should_pause() {
  if (json_.offset() < paused_at_ + kBytesPerStep) return false;
  paused_at_ = json_.offset();
  return true;
}

bool BodyReader::skip_if_too_long() {
  json_.peek();  // Passes any whitespace.
  const auto value = long_values_.find(json_.offset());
  if (value == long_values_.end()) return false;
  json_.skip_unchecked_to(value->second);
  return true;
}

std::string_view BodyReader::skip() {
  json_.peek();
  const std::size_t start = json_.offset();
  if (!skip_if_too_long()) json_.skip();
  return text_.substr(start, json_.offset() - start);
}

Async<Request> BodyReader::read(const Method& method) {
  Request request = method.make();
  if (json_.skip_null()) co_return request;
  bool too_long = false;
  json_.enter_object();
  while (json_.next_key()) {
    if (auto* broadcast = std::get_if<BroadcastRequest>(&request);
        broadcast != nullptr && json_.key_is("channels")) {
      auto reading = read_channels(*broadcast);
      co_await reading;
    } else if (skip_if_too_long()) {
      too_long |= has_field(method, json_);
    } else if (!read_field(json_, request)) {
      json_.skip();
    }
    if (should_pause()) co_await MaybeYield{call_.loop, Work::api};
  }
  if (too_long) request = OversizeRequest{max_field_bytes_};
  co_return request;
}

Async<> BodyReader::read_channels(BroadcastRequest& request) {
  if (json_.skip_null()) co_return Done{};
  const std::size_t start = json_.offset();
  json_.enter_array();
  std::string name;
  for (request.channel_count = 0; json_.next_element(); ++request.channel_count) {
    if (skip_if_too_long()) json_.fail("a channel's name is too long");
    if (!json_.skip_null()) json_.read(name);
    if (should_pause()) co_await MaybeYield{call_.loop, Work::api};
  }
  request.channels = text_.substr(start, json_.offset() - start);
  co_return Done{};
}

}  // namespace gyre::api
