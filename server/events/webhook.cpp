#include "server/events/webhook.hpp"

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <utility>

#include "server/runtime/log.hpp"
#include "util/base64.hpp"

namespace gyre::events {
namespace {

std::string key_in(std::string_view secret) {
  return base64_decode(secret.substr(secret.find('_') + 1)).value_or("");
}

// The id is a hash of the body, so it is the same when another node sends the same events.
std::string message_id(std::string_view body) {
  constexpr std::size_t kBytes = 18;
  return "msg_" + base64url_encode(sha256(body).substr(0, kBytes));
}

std::string signature(const HmacKey& key, std::string_view content) {
  return "v1," + base64_encode(key.sign(*Algorithm::find("HS256"), content));
}

// Returns Unix seconds. RFC 9110 requires a recipient to accept the two obsolete formats too.
std::optional<std::int64_t> parse_http_date(const std::string& text) {
  for (const char* format :
       {"%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"}) {
    std::tm time{};
    const char* end = strptime(text.c_str(), format, &time);
    if (end != nullptr && *end == '\0') return timegm(&time);
  }
  return std::nullopt;
}

}  // namespace

std::chrono::seconds retry_after(const HttpClient::Response& response, std::int64_t unix_now) {
  const std::string value{response.header("Retry-After")};
  std::int64_t wait = 0;
  if (value.find_first_not_of("0123456789") == std::string::npos) {
    wait = std::strtoll(value.c_str(), nullptr, 10);  // It saturates.
  } else if (const auto date = parse_http_date(value)) {
    wait = *date - parse_http_date(std::string{response.header("Date")}).value_or(unix_now);
  }
  return std::clamp(std::chrono::seconds{wait}, std::chrono::seconds{0}, kMaxRetryAfter);
}

Webhook::Webhook(const config::Events& config, Loop& loop, HttpClient& client,
                 const BacklogGauge& backlog)
    : config_{config},
      loop_{loop},
      client_{client},
      backlog_{backlog},
      key_{key_in(config.secret)},
      tls_{config.tls.enabled ? *make_client_tls_context(config.tls) : nullptr} {}

Async<bool> Webhook::post(const EventBatch& batch) {
  Future<HttpClient::Result> response{loop_};
  client_.send(request_for(batch.body()), response.completion());
  const HttpClient::Result result = co_await response;
  if (result && result->status / 100 == 2) {
    delivered_events.at().add(batch.size());
    on_success();
    co_return true;
  }
  if (!result) {
    on_failure(result.error().message);
    co_return false;
  }

  std::string cause = "status " + std::to_string(result->status);
  if (const auto wait = retry_after(*result, loop_.clock().unix_seconds()); wait.count() > 0) {
    retry_at_ = std::max(retry_at_, loop_.now() + wait);
    cause += "; waiting " + std::to_string(wait.count()) + " s for its Retry-After";
  }
  on_failure(cause);
  co_return false;
}

// Redirects are not followed: one may lead to a page that returns 200 without taking the events.
HttpClient::Request Webhook::request_for(const std::string& body) const {
  const std::string id = message_id(body);
  const std::string timestamp = std::to_string(loop_.clock().unix_seconds());
  return {.method = "POST",
          .url = config_.endpoint,
          .headers = {{"Content-Type", "application/json"},
                      {"webhook-id", id},
                      {"webhook-timestamp", timestamp},
                      {"webhook-signature", signature(key_, id + '.' + timestamp + '.' + body)}},
          .body = body,
          .timeout = config_.timeout,
          .skip_error_body = true,
          .follow_redirects = false,
          .tls = tls_};
}

void Webhook::on_success() {
  has_delivered_ = true;
  failing_since_.reset();
  if (std::exchange(outage_is_logged_, false)) log::info("the backend takes events again");
}

void Webhook::on_failure(const std::string& cause) {
  failed_posts.at().add();
  const TimePoint now = loop_.now();
  const bool is_first = !failing_since_;
  if (is_first) failing_since_ = now;
  if (!has_delivered_ && backlog_.total() <= 1) {
    if (is_first) {
      log::info("the backend does not take events yet",
                {{"endpoint", redact_url(config_.endpoint)}, {"error", cause}});
    }
    return;
  }
  if (outage_is_logged_ || now < quiet_until_) return;
  outage_is_logged_ = true;
  quiet_until_ = now + std::chrono::minutes{1};
  log::warn("the backend does not take events: they are kept, and sent again",
            {{"endpoint", redact_url(config_.endpoint)}, {"error", cause}});
}

}  // namespace gyre::events
