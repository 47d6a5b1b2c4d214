#include "server/api/request_reader.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace gyre::api {
namespace {

constexpr std::size_t kBytesPerStep = std::size_t{16} << 10;

// The limit is doubled because base64 is longer than its bytes. It has a floor because a low limit
// for payloads must not restrict the other fields.
std::size_t max_field_bytes(const ApiContext& node) {
  return 2 * std::max(node.rules().max_publication_bytes(), std::size_t{4} << 20);
}

}  // namespace

// Finds the strings, arrays and objects that are longer than `max_bytes`. It follows only quotes
// and brackets, so unlike JsonReader it can stop after any byte.
struct RequestReader::LongValueScanner {
  // A payload can be inside a batch, its list, a command and its parameters.
  static constexpr std::size_t kMaxDepth = proto::JsonReader::max_depth + 5;

  void advance(std::string_view text, std::size_t end) {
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

RequestReader::RequestReader(Call call, std::string_view text)
    : call_{call}, text_{text}, max_field_bytes_{max_field_bytes(call.node)} {}

Async<> RequestReader::scan() {
  LongValueScanner scanner{max_field_bytes_, long_values_};
  while (scanner.position < text_.size() && scanner.error.empty()) {
    co_await MaybeYield{call_.loop, Work::api};
    scanner.advance(text_, std::min(scanner.position + kBytesPerStep, text_.size()));
  }
  if (scanner.error.empty() && scanner.starts.empty()) co_return Done{};
  json_.skip_unchecked_to(scanner.position);
  json_.fail(scanner.error.empty() ? "a string, an array or an object never ends" : scanner.error);
  co_return Done{};
}

bool RequestReader::should_pause() {
  if (json_.offset() < paused_at_ + kBytesPerStep) return false;
  paused_at_ = json_.offset();
  return true;
}

bool RequestReader::skip_if_too_long() {
  json_.peek();  // Skips whitespace.
  const auto value = long_values_.find(json_.offset());
  if (value == long_values_.end()) return false;
  json_.skip_unchecked_to(value->second);
  return true;
}

std::string_view RequestReader::skip() {
  json_.peek();
  const std::size_t start = json_.offset();
  if (!skip_if_too_long()) json_.skip();
  return text_.substr(start, json_.offset() - start);
}

Async<> RequestReader::read_object(MemberReader read_member, ChannelList* channels) {
  if (json_.skip_null()) co_return Done{};
  json_.enter_object();
  while (json_.next_key()) {
    if (channels != nullptr && json_.key_is("channels")) {
      co_await read_channels(*channels);
    } else if (skip_if_too_long()) {
      // An unknown member may have any length. A failed reader matches a key but reads no value.
      proto::JsonReader key_only = json_;
      key_only.fail("only the key is wanted");
      skipped_a_field_ |= read_member(key_only);
    } else if (!read_member(json_)) {
      json_.skip();
    }
    if (should_pause()) co_await MaybeYield{call_.loop, Work::api};
  }
  co_return Done{};
}

std::optional<ApiError> RequestReader::check_field_sizes() const {
  if (!skipped_a_field_) return std::nullopt;
  return call_.refuse(kTooLarge, "a field is longer than " + std::to_string(max_field_bytes_) +
                                     " bytes: see channel.max_publication_size");
}

Async<> RequestReader::read_channels(ChannelList& channels) {
  if (json_.skip_null()) co_return Done{};
  const std::size_t start = json_.offset();
  json_.enter_array();
  std::string name;
  for (channels.count = 0; json_.next_element(); ++channels.count) {
    if (skip_if_too_long()) json_.fail("a channel's name is too long");
    if (!json_.skip_null()) json_.read(name);
    if (should_pause()) co_await MaybeYield{call_.loop, Work::api};
  }
  channels.json = text_.substr(start, json_.offset() - start);
  co_return Done{};
}

}  // namespace gyre::api
