#pragma once

#include <string>

namespace gyre::config {

struct Health {
  bool enabled = false;
  std::string handler_prefix = "/health";
};

struct Prometheus {
  bool enabled = false;
  std::string handler_prefix = "/metrics";
  bool instrument_http_handlers = false;
  bool recovered_publications_histogram = false;
};

}  // namespace gyre::config
