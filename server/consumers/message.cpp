#include "server/consumers/message.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <new>

#include <boost/endian/conversion.hpp>
#include <openssl/evp.h>

#include "util/base64.hpp"

namespace gyre::consumers {

std::string identity_of(std::initializer_list<std::string_view> parts) {
  constexpr std::size_t kDigestBytes = 15;
  // Fetching the algorithm takes longer than hashing a short message.
  static const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> sha256{
      EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free};
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free};
  if (!context || EVP_DigestInit_ex(context.get(), sha256.get(), nullptr) != 1) {
    throw std::bad_alloc{};
  }
  for (const std::string_view part : parts) {
    const auto size = boost::endian::native_to_little(static_cast<std::uint32_t>(part.size()));
    EVP_DigestUpdate(context.get(), &size, sizeof size);
    EVP_DigestUpdate(context.get(), part.data(), part.size());
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  EVP_DigestFinal_ex(context.get(), digest.data(), nullptr);
  return base64_encode({reinterpret_cast<const char*>(digest.data()), kDigestBytes});
}

}  // namespace gyre::consumers
