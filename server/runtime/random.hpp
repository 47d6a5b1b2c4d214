#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gyre {

// All draw on OpenSSL's generator, so their results are fit for secrets. Any thread.

/// A version 4 UUID in lower case.
std::string random_uuid();

/// `length` ASCII letters.
std::string random_letters(std::size_t length);

std::uint64_t random_number();

}  // namespace gyre
