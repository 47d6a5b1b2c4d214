#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gyre {

// All of these use OpenSSL's generator, so their results are suitable for secrets. Any thread.

/// A version 4 UUID in lower case.
std::string random_uuid();

/// `length` ASCII letters.
std::string random_letters(std::size_t length);

std::uint64_t random_number();

}  // namespace gyre
