#include "server/http/authorization.hpp"

#include <algorithm>

#include <boost/beast/core/string.hpp>
#include <openssl/crypto.h>

namespace gyre {

std::string_view credentials_in(const HttpHeaders& headers, std::string_view scheme) {
  constexpr std::string_view kBlanks = " \t";
  const std::string_view authorization = headers.get("Authorization");
  const std::string_view first = authorization.substr(0, authorization.find_first_of(kBlanks));
  if (!boost::beast::iequals(first, scheme)) return {};
  const std::string_view rest = authorization.substr(
      std::min(authorization.find_first_not_of(kBlanks, scheme.size()), authorization.size()));
  return rest.find_first_of(kBlanks) == std::string_view::npos ? rest : std::string_view{};
}

bool equals_in_constant_time(std::string_view offered, std::string_view secret) {
  return offered.size() == secret.size() &&
         CRYPTO_memcmp(offered.data(), secret.data(), secret.size()) == 0;
}

}  // namespace gyre
