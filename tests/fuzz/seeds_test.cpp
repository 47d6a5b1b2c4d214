// Runs each target on its seeds, among which is whatever the fuzzer has found.

#include <fstream>
#include <string>

#include <gtest/gtest.h>

#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {
namespace {

std::string unescape(const std::string& line) {
  std::string bytes;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] != '\\') {
      bytes += line[i];
    } else if (const char mark = line.at(++i); mark == 'x') {
      bytes += static_cast<char>(std::stoi(line.substr(i + 1, 2), nullptr, 16));
      i += 2;
    } else {
      bytes += std::string_view{"\\\n\r"}.at(std::string_view{"\\nr"}.find(mark));
    }
  }
  return bytes;
}

class Seeds : public ::testing::TestWithParam<Target> {};

TEST_P(Seeds, BreakNoInvariant) {
  const std::string path = "tests/fuzz/seeds/" + std::string{GetParam().name} + ".txt";
  std::ifstream file{path};
  int count = 0;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    if (line.empty() || line.starts_with('#')) continue;
    EXPECT_NO_THROW(GetParam().run(unescape(line))) << path << ':' << number;
    ++count;
  }
  EXPECT_GT(count, 0) << "no seeds in " << path << "; run this from the project's root";
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Seeds, ::testing::ValuesIn(kTargets),
                         [](const auto& test) { return std::string{test.param.name}; });

}  // namespace
}  // namespace gyre::fuzz
