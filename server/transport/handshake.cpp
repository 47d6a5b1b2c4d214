#include "server/transport/handshake.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "server/runtime/log_throttle.hpp"
#include "util/base64.hpp"
#include "util/strings.hpp"

namespace gyre {
namespace {

bool is_key(std::string_view text) {
  // Some clients draw 22 random digits, so the bits that the last one has to spare are not zero.
  constexpr std::size_t kLastDigit = 21;
  std::string digits{text};
  if (digits.size() > kLastDigit && base64_decode(std::string(4, digits[kLastDigit])))
    digits[kLastDigit] = 'A';
  const auto nonce = base64_decode(digits);
  return nonce && nonce->size() == 16;
}

// The Sec-WebSocket-Accept that answers a Sec-WebSocket-Key.
std::string accept_value_for(std::string_view key) {
  // Fetched once, because looking the algorithm up costs more than hashing a key.
  static const EVP_MD* const sha1 = EVP_MD_fetch(nullptr, "SHA1", nullptr);
  const std::string text = std::string{key} + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  EVP_Digest(text.data(), text.size(), digest.data(), nullptr, sha1, nullptr);
  return base64_encode({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

HttpResponse refuse_upgrade(int status, std::string_view reason) {
  static log::Throttled refused{"WebSocket handshake refused"};
  refused.write(log::Level::info, reason, {{"status", status}, {"reason", reason}});
  return handshake_error(status);
}

// `parameter` is `name` or `name=value`. Returns the name, or nothing if it cannot be accepted.
std::string_view accept_deflate_parameter(std::string_view parameter) {
  const bool has_value = parameter.find('=') != std::string_view::npos;
  const std::string_view name = trim(take_until("=", parameter));
  std::string_view value = trim(parameter);
  if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"')) {
    value = value.substr(1, value.size() - 2);
  }
  if (name == "server_no_context_takeover" || name == "client_no_context_takeover") {
    return has_value ? "" : name;
  }
  // A frame is compressed once for all clients, so no client can have its own window size.
  if (name == "server_max_window_bits") return value == "15" ? name : "";
  constexpr std::array kWindowBits{"8", "9", "10", "11", "12", "13", "14", "15"};
  const bool is_valid = !has_value || std::ranges::count(kWindowBits, value) > 0;
  return name == "client_max_window_bits" && is_valid ? name : "";
}

// Beast's ext_list does not fit: it skips a malformed parameter, where the offer must be declined.
std::string_view accept_deflate_offer(std::string_view offer) {
  if (offer.ends_with(';') || trim(take_until(";", offer)) != "permessage-deflate") return {};
  std::set<std::string_view> names;
  while (!offer.empty()) {
    const std::string_view name = accept_deflate_parameter(take_until(";", offer));
    if (name.empty() || !names.insert(name).second) return {};
  }
  constexpr std::string_view kAccepted =
      "permessage-deflate; server_no_context_takeover; client_no_context_takeover; "
      "server_max_window_bits=15";
  if (names.contains("server_max_window_bits")) return kAccepted;
  return kAccepted.substr(0, kAccepted.rfind(';'));
}

}  // namespace

HttpResponse handshake_error(int status) {
  HttpResponse response = HttpResponse::plain(status);
  response.headers.emplace_back("Sec-WebSocket-Version", "13");
  return response;
}

std::string_view negotiate_deflate(const HttpHeaders& request) {
  for (const std::string_view offer : request.list("Sec-WebSocket-Extensions")) {
    if (const auto accepted = accept_deflate_offer(lower(offer)); !accepted.empty())
      return accepted;
  }
  return {};
}

std::optional<HttpResponse> check_upgrade(const HttpRequest& request) {
  const HttpHeaders& headers = request.headers;
  if (!headers.list_contains("Connection", "upgrade") ||
      !headers.list_contains("Upgrade", "websocket")) {
    return refuse_upgrade(400,
                          "it lacks the headers Connection and Upgrade; does a proxy drop them?");
  }
  if (request.method != "GET") return refuse_upgrade(405, "the method is not GET");
  if (!headers.list_contains("Sec-WebSocket-Version", "13")) {
    return refuse_upgrade(400, "Sec-WebSocket-Version is not 13");
  }
  if (!is_key(headers.get("Sec-WebSocket-Key"))) {
    return refuse_upgrade(400, "Sec-WebSocket-Key is not 16 bytes in base64");
  }
  return std::nullopt;
}

std::string handshake_response(const HttpRequest& request, std::string_view subprotocol,
                               std::string_view extensions) {
  std::string reply =
      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
      "Server: gyre\r\n";
  const auto add = [&reply](std::string_view name, std::string_view value) {
    if (!value.empty()) reply.append(name).append(": ").append(value).append("\r\n");
  };
  add("Sec-WebSocket-Accept", accept_value_for(request.headers.get("Sec-WebSocket-Key")));
  add("Sec-WebSocket-Protocol", subprotocol);
  add("Sec-WebSocket-Extensions", extensions);
  reply += "\r\n";
  return reply;
}

}  // namespace gyre
