#pragma once

#include <string_view>

#include "server/api/outcome.hpp"
#include "server/metrics/series.hpp"
#include "server/runtime/async.hpp"

// What is counted of the server API's calls. A `method` is one of the server's own names.

namespace gyre::api {

inline void count_if_failed(std::string_view method, const Outcome& outcome) {
  if (!outcome) metrics::api_errors.at(method, outcome.error().code).add();
}

inline Async<Outcome> metered(std::string_view method, metrics::Stopwatch since_start,
                              Async<Outcome> call) {
  Outcome outcome = co_await call;
  since_start.record(metrics::api_time, method);
  count_if_failed(method, outcome);
  co_return std::move(outcome);
}

}  // namespace gyre::api
