#pragma once

#include <string>

#include "config/schema/types.hpp"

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

void add_rows(const Rows& rows, Health& in);
void add_rows(const Rows& rows, Prometheus& in);

}  // namespace gyre::config
