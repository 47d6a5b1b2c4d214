#include "server/transport/handshake.hpp"

#include <array>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "server/runtime/log_by_cause.hpp"
#include "util/base64.hpp"

namespace gyre {
namespace {

bool is_key(std::string_view text) {
  const auto nonce = base64_decode(text);
  return nonce && nonce->size() == 16;
}

HttpResponse refuse_upgrade(int status, std::string_view reason) {
  static log::ThrottledByCause refused{"WebSocket handshake refused"};
  refused.write(log::Level::info, reason, {{"status", status}, {"reason", reason}});
  HttpResponse response = HttpResponse::plain(status);
  response.headers.emplace_back("Sec-WebSocket-Version", "13");
  return response;
}

}  // namespace

std::string proof_of_key(std::string_view key) {
  // Looking the algorithm up costs more than using it.
  static const EVP_MD* const sha1 = EVP_MD_fetch(nullptr, "SHA1", nullptr);
  const std::string text = std::string{key} + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  EVP_Digest(text.data(), text.size(), digest.data(), nullptr, sha1, nullptr);
  return base64_encode({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

std::optional<HttpResponse> check_upgrade(const HttpRequest& request) {
  const HttpHeaders& headers = request.headers;
  if (!headers.lists("Connection", "upgrade") || !headers.lists("Upgrade", "websocket")) {
    return refuse_upgrade(400,
                          "it lacks the headers Connection and Upgrade; does a proxy drop them?");
  }
  if (request.method != "GET") return refuse_upgrade(405, "the method is not GET");
  if (!headers.lists("Sec-WebSocket-Version", "13")) {
    return refuse_upgrade(400, "Sec-WebSocket-Version is not 13");
  }
  if (!is_key(headers.get("Sec-WebSocket-Key"))) {
    return refuse_upgrade(400, "Sec-WebSocket-Key is not 16 bytes in base64");
  }
  return std::nullopt;
}

std::string accept_handshake(const Handshake& handshake) {
  std::string reply =
      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
      "Server: gyre\r\n";
  const auto add = [&reply](std::string_view name, std::string_view value) {
    if (!value.empty()) reply.append(name).append(": ").append(value).append("\r\n");
  };
  add("Sec-WebSocket-Accept", proof_of_key(handshake.key));
  add("Sec-WebSocket-Protocol", handshake.subprotocol);
  add("Sec-WebSocket-Extensions", handshake.extensions);
  reply += "\r\n";
  return reply;
}

}  // namespace gyre
