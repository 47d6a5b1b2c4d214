#pragma once

#include <cstddef>
#include <string>

namespace gyre {

// Both draw on OpenSSL's generator, so their results are fit for secrets. Any thread.

/// A version 4 UUID in lower case.
std::string random_uuid();

/// `length` ASCII letters.
std::string random_letters(std::size_t length);

}  // namespace gyre
