#pragma once

#include <unistd.h>

#include <utility>

namespace gyre::sqlite {

/// Owns the result of open(), which is negative if that failed.
///
/// Closing any descriptor of a file releases all of SQLite's locks on that file in this process.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}

  ~Descriptor() {
    if (is_open()) ::close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace gyre::sqlite
