#include "server/auth/token_signer.hpp"

#include "proto/base64.hpp"
#include "server/auth/keys.hpp"

namespace gyre {

std::string sign_token(std::string_view claims, std::string_view secret) {
  const std::string text = proto::base64url_encode(R"({"alg":"HS256","typ":"JWT"})") + '.' +
                           proto::base64url_encode(claims);
  return text + '.' +
         proto::base64url_encode(HmacKey{secret}.sign(*Algorithm::find("HS256"), text));
}

}  // namespace gyre
