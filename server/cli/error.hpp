#pragma once

#include <stdexcept>
#include <string>

namespace gyre::cli {

enum class ExitStatus { failed = 1, usage = 2, gap = 3 };

/// Ends a command. The message is printed, and the process exits with the status.
class CliError : public std::runtime_error {
 public:
  explicit CliError(const std::string& cause, ExitStatus status = ExitStatus::failed)
      : std::runtime_error{cause}, status_{status} {}

  ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

/// An error after which another attempt may succeed, such as a lost connection.
class RetryableError : public CliError {
 public:
  using CliError::CliError;
};

}  // namespace gyre::cli
