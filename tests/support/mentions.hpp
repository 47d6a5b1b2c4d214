#pragma once

#include <string_view>

#include <gtest/gtest.h>

namespace gyre::testing {

inline ::testing::AssertionResult mentions(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << '`' << text << "` does not mention `" << part << '`';
}

}  // namespace gyre::testing
