#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/algorithm/string/replace.hpp>
#include <gtest/gtest.h>

#include "config/loader/load.hpp"

namespace gyre::config {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

inline std::string replaced(const std::string& text, const std::string& from,
                            const std::string& to) {
  return boost::replace_all_copy(text, from, to);
}

/// Every problem, a line each.
inline std::string said(const Loaded& loaded) {
  std::string text;
  for (const Problem& problem : loaded.report.problems()) text += to_string(problem) + '\n';
  return text;
}

/// Whether there is exactly one problem, of that severity, and its line starts so.
inline testing::AssertionResult says(const Loaded& loaded, Severity severity,
                                     std::string_view start) {
  const auto& problems = loaded.report.problems();
  if (problems.size() == 1 && problems[0].severity == severity && !problems[0].remedy.empty() &&
      said(loaded).starts_with(start)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "expected only: " << start << "\nbut got: " << said(loaded);
}

inline testing::AssertionResult refused(const Loaded& loaded, std::string_view start) {
  return says(loaded, Severity::error, start);
}

inline testing::AssertionResult mentions(const Loaded& loaded, std::string_view piece) {
  return testing::AssertionResult{said(loaded).find(piece) != std::string::npos} << said(loaded);
}

/// Runs each test in an empty directory of its own, so that messages hold short, fixed paths.
class ConfigTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(directory_.data()), nullptr);
    std::filesystem::current_path(directory_);
  }

  void TearDown() override {
    std::filesystem::current_path(previous_);
    std::filesystem::remove_all(directory_);
  }

  static std::string write(const std::string& name, std::string_view content) {
    std::ofstream{name, std::ios::binary} << content;
    return name;
  }

  static Loaded load_file(const std::string& name, std::string_view content) {
    return load({.file = write(name, content)});
  }
  static Loaded load_yaml(std::string_view content, Strings environment = {}) {
    return load({.file = write("c.yaml", content), .environment = std::move(environment)});
  }
  static Loaded load_variables(Strings environment) {
    return load({.environment = std::move(environment)});
  }

  /// The YAML `bad` is refused for `key` alone, and its near neighbour `good` has no problem.
  static void expect_rule(const std::string& key, const std::string& bad, const std::string& good) {
    EXPECT_TRUE(refused(load_yaml(bad), "c.yaml:1: " + key + ": ")) << bad;
    EXPECT_EQ(said(load_yaml(good)), "") << good;
  }

 private:
  std::filesystem::path previous_ = std::filesystem::current_path();
  std::string directory_ = testing::TempDir() + "gyre-config-XXXXXX";
};

}  // namespace gyre::config
