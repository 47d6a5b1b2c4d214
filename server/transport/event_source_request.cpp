#include "server/transport/event_source_request.hpp"

#include <algorithm>
#include <utility>
#include <variant>

#include "server/http/authorization.hpp"
#include "server/transport/client_admission.hpp"
#include "server/transport/stream_framing.hpp"
#include "util/percent_decoding.hpp"
#include "util/strings.hpp"
#include "util/utf8.hpp"

namespace gyre {
namespace {

constexpr std::string_view kLastEventId = "Last-Event-ID";
constexpr std::string_view kFromStart = "start";

constexpr int kTooManyRequests = 429;
constexpr int kServiceUnavailable = 503;

int status_of(const proto::Error& error) {
  namespace errors = proto::errors;
  constexpr std::uint32_t kUnauthorized = 101;  // Only a backend sends it.
  if (error.code == errors::too_many_requests.code) return kTooManyRequests;
  if (error.temporary || error.code == errors::internal_server_error.code)
    return kServiceUnavailable;
  if (error.code == errors::bad_request.code) return 400;
  const bool needs_login = error.code == kUnauthorized || error.code == errors::expired.code ||
                           error.code == errors::token_expired.code;
  return needs_login ? 401 : 403;
}

// The only bad request that the route lets through is one with no credentials.
int status_of(const proto::Disconnect& why) {
  namespace disconnects = proto::disconnects;
  if (why == disconnects::invalid_token || why == disconnects::bad_request) return 401;
  return disconnects::is_terminal(why) ? 403 : kServiceUnavailable;
}

// An event's id, kFromStart, or nothing.
std::string start_of(const HttpRequest& request) {
  if (is_reconnect(request)) return std::string{request.headers.get(kLastEventId)};
  return is_plain_request(request) ? request.query_parameter("from") : std::string{};
}

// An id starts with its version. A number alone was probably meant as an offset.
bool resembles_id(std::string_view text) {
  const std::size_t digits = text.find_first_not_of("0123456789");
  return digits != 0 && digits != std::string_view::npos;
}

}  // namespace

bool is_plain_request(const HttpRequest& request) {
  return request.method == "GET" && !query_values(request.query, "channel").empty() &&
         request.query_parameter("cf_connect").empty();
}

Expected<proto::ConnectRequest, std::string> plain_connect_request(const HttpRequest& request) {
  if (const std::string from = request.query_parameter("from");
      !from.empty() && from != kFromStart && !resembles_id(from)) {
    return std::string{"from must be \"start\" or the id of an event"};
  }
  proto::ConnectRequest connect{.token = std::string{credentials_in(request.headers, "Bearer")}};
  if (connect.token.empty()) connect.token = request.query_parameter("token");
  for (const std::string& channel : query_values(request.query, "channel")) {
    if (channel.empty()) return std::string{"a channel's name is empty"};
    if (!is_utf8(channel)) return std::string{"a channel's name is not UTF-8"};
    connect.subs[channel].recoverable = true;
  }
  return connect;
}

bool is_reconnect(const HttpRequest& request) { return !request.headers.get(kLastEventId).empty(); }

StreamStart::StreamStart(const HttpRequest& request) {
  const std::string id = start_of(request);
  is_from_start_ = id == kFromStart && !is_reconnect(request);
  has_id_ = !id.empty() && !is_from_start_;
  std::string_view rest = std::string_view{id}.substr(0, proto::kMaxEventIdBytes);
  while (!rest.empty()) {
    auto entry = proto::parse_entry(take_until(proto::kEventIdSeparator, rest));
    if (entry) entries_.push_back(std::move(*entry));
  }
}

const proto::EventIdEntry* StreamStart::entry_of(std::string_view channel) const {
  const auto found =
      std::ranges::find(entries_, proto::event_id_key(channel), &proto::EventIdEntry::key);
  return found == entries_.end() ? nullptr : &*found;
}

std::optional<proto::StreamPosition> StreamStart::position_in(std::string_view channel) const {
  if (is_from_start_) return proto::StreamPosition{};
  if (!has_id_) return std::nullopt;
  const proto::EventIdEntry* entry = entry_of(channel);
  const bool is_known = entry != nullptr && !entry->position.epoch.empty();
  return is_known ? entry->position : proto::kUnknownPosition;
}

// A failure of the server is none of the client's business, and its reason may name an address.
HttpResponse plain_refusal(const CommandError& error) {
  const int status = std::visit([](const auto& sent) { return status_of(sent); }, error.for_client);
  std::string cause = error.text();
  const bool is_private = error.names_backend || status == kServiceUnavailable;
  if (!is_private && !error.reason.empty()) cause += ": " + error.reason;
  HttpResponse response = HttpResponse::text(status, cause + '\n');
  response.headers = {{"X-Content-Type-Options", "nosniff"}};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

std::optional<HttpResponse> check_not_ended(const HttpRequest& request) {
  const std::string id = start_of(request);
  if (id == proto::kEndEventId) {
    return HttpResponse{.status = 204, .headers = {{"Cache-Control", "no-store"}}};
  }
  if (id != proto::kClosedEventId) return std::nullopt;
  // The route adds no CORS headers to a 403, since its own are for pages that are not allowed.
  HttpResponse refusal = HttpResponse::text(200, "the server has closed this stream\n");
  ClientAdmission::add_cors(request, refusal);
  refusal.status = 403;
  return refusal;
}

HttpResponse as_retry_if_temporary(HttpResponse refusal) {
  if (refusal.status != kTooManyRequests && refusal.status != kServiceUnavailable) return refusal;
  refusal.body = ": " + std::to_string(refusal.status) + ", try again\n\n";
  refusal.status = 200;
  refusal.content_type = content_type_of(StreamFormat::events);
  refusal.headers.emplace_back("Cache-Control", "no-store");
  return refusal;
}

}  // namespace gyre
