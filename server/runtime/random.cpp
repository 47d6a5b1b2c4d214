#include "server/runtime/random.hpp"

#include <array>
#include <limits>
#include <stdexcept>
#include <string_view>

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <openssl/rand.h>

namespace gyre {
namespace {

// random_number() as a standard random bit generator.
struct RandomBits {
  using result_type = std::uint64_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return std::numeric_limits<result_type>::max(); }
  result_type operator()() const { return random_number(); }
};

}  // namespace

// A call to OpenSSL costs about a microsecond whatever its length, so numbers are fetched in bulk.
std::uint64_t random_number() {
  thread_local std::array<std::uint64_t, 64> pool;
  thread_local std::size_t left = 0;
  if (left == 0) {
    if (RAND_bytes(reinterpret_cast<unsigned char*>(pool.data()), sizeof pool) != 1) {
      throw std::runtime_error{"the system has no source of random numbers"};
    }
    left = pool.size();
  }
  return pool[--left];
}

std::string random_uuid() {
  RandomBits bits;
  return boost::uuids::to_string(boost::uuids::basic_random_generator<RandomBits>{bits}());
}

std::string random_letters(std::size_t length) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string text(length, ' ');
  for (char& letter : text) letter = kLetters[random_number() % kLetters.size()];
  return text;
}

}  // namespace gyre
