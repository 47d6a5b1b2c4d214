#include "server/engine/sqlite/series.hpp"

namespace gyre::sqlite::series {

using metrics::Histogram;

// clang-format off
const Histogram commit_time{{"gyre_sqlite_commit_seconds",
    "Time of a transaction that wrote, with its flush to the disk."},
    Histogram::Kind::seconds, {.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}};
const Histogram calls_per_commit{{"gyre_sqlite_calls_per_commit",
    "Calls that shared one commit."},
    Histogram::Kind::count, {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}};
const metrics::Sampled waiting_bytes{{"gyre_sqlite_waiting_bytes",
    "Bytes of the calls that are waiting for the disk."}};
const metrics::Counter failed_calls{{"gyre_sqlite_failed_calls_total",
    "Calls that were refused, or whose transaction failed.",
    {{"reason", {"line_full", "stalled", "write_failed"}}}}};
// clang-format on

}  // namespace gyre::sqlite::series
