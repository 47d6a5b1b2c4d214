#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "config/loader/load.hpp"

namespace gyre::config {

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
  static Loaded load_yaml(std::string_view content) { return load_file("c.yaml", content); }

 private:
  std::filesystem::path previous_ = std::filesystem::current_path();
  std::string directory_ = testing::TempDir() + "gyre-config-XXXXXX";
};

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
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

}  // namespace gyre::config
