#include "server/auth/token_signer.hpp"

#include "server/auth/keys.hpp"
#include "util/base64.hpp"

namespace gyre {

std::string sign_token(std::string_view claims, std::string_view secret) {
  const std::string text =
      base64url_encode(R"({"alg":"HS256","typ":"JWT"})") + '.' + base64url_encode(claims);
  return text + '.' + base64url_encode(HmacKey{secret}.sign(*Algorithm::find("HS256"), text));
}

}  // namespace gyre
