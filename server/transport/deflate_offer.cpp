#include "server/transport/deflate_offer.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include <boost/algorithm/string/split.hpp>

#include "util/strings.hpp"

namespace gyre {
namespace {

constexpr std::string_view kAnswerWithWindow =
    "permessage-deflate; server_no_context_takeover; client_no_context_takeover; "
    "server_max_window_bits=15";
constexpr std::string_view kAnswer = kAnswerWithWindow.substr(0, kAnswerWithWindow.rfind(';'));

constexpr std::array<std::string_view, 8> kWindowBits{"8", "9", "10", "11", "12", "13", "14", "15"};

struct Parameter {
  explicit Parameter(std::string_view text) {
    const std::size_t equals = text.find('=');
    name = trim(text.substr(0, equals));
    if (equals == std::string_view::npos) return;
    value = trim(text.substr(equals + 1));
    if (value->size() >= 2 && value->starts_with('"') && value->ends_with('"')) {
      value = value->substr(1, value->size() - 2);
    }
  }

  bool is_acceptable() const {
    if (name == "server_no_context_takeover" || name == "client_no_context_takeover") return !value;
    // A frame is compressed once for everybody, so nobody can have a window of their own.
    if (name == "server_max_window_bits") return value == kWindowBits.back();
    return name == "client_max_window_bits" && (!value || std::ranges::count(kWindowBits, *value));
  }

  std::string_view name;
  std::optional<std::string_view> value;
};

std::string_view answer_to(std::string_view offer) {
  std::vector<std::string> parts;
  boost::split(parts, lower(offer), [](char c) { return c == ';'; });
  if (trim(parts.front()) != "permessage-deflate") return {};

  std::vector<std::string_view> seen;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Parameter parameter{parts[i]};
    if (!parameter.is_acceptable() || std::ranges::count(seen, parameter.name)) return {};
    seen.push_back(parameter.name);
  }
  return std::ranges::count(seen, "server_max_window_bits") ? kAnswerWithWindow : kAnswer;
}

}  // namespace

std::string_view answer_deflate_offer(const HttpHeaders& request) {
  for (const std::string_view offer : request.list("Sec-WebSocket-Extensions")) {
    if (const std::string_view answer = answer_to(offer); !answer.empty()) return answer;
  }
  return {};
}

}  // namespace gyre
