#pragma once

#include <chrono>
#include <string>

#include "config/schema/types.hpp"
#include "config/sections/tls.hpp"

namespace gyre::config {

struct Nats {
  struct RawMode {
    bool enabled = false;
    std::string prefix;
    StringMap channel_replacements;
  };

  std::string url = "nats://localhost:4222";  ///< One URL, or several separated by commas.
  std::string prefix = "centrifugo";
  Duration dial_timeout = std::chrono::seconds{1};
  Duration write_timeout = std::chrono::seconds{1};
  Tls tls;
  bool allow_wildcards = false;
  RawMode raw_mode;
};

void add_rows(const Rows& rows, Nats& in);
void validate(const Nats& nats, const SectionReport& report);

}  // namespace gyre::config
