#include "config/sections/process.hpp"

#include "config/schema/rows.hpp"

namespace gyre::config {

void add_rows(const Rows& rows, Log& in) {
  using enum LogLevel;
  Choice level = choice(&in.level, {{"trace", trace},
                                    {"debug", debug},
                                    {"info", info},
                                    {"warn", warn},
                                    {"error", error},
                                    {"fatal", fatal},
                                    {"none", none}});
  level.lenient = true;
  rows.add("level", level, "Lines below this level are not logged.").reloads();
  OPTION(file,
         "The log is appended to this file as JSON lines. By default it is text on a terminal, or "
         "else JSON on standard error.");
}

void add_rows(const Rows& rows, Node& in) {
  OPTION(name, "Names the node in the API's `info`. The default is `<hostname>_<port>`.");
  OPTION(threads, "The node runs this many event loops. 0 means one for each CPU that it may use.",
         {0, 1024});
  OPTION(io_uring,
         "Sends to many subscribers in one system call, where the system allows io_uring.");
  OPTION(memory_limit,
         "The node [derives its memory bounds](limits.md#memory) from this many bytes. The default "
         "is the cgroup's limit, or the machine's memory if that is less.",
         {kGiB / 32, 1024 * 1024 * kGiB})
      .protective();
}

void add_rows(const Rows& rows, Shutdown& in) {
  OPTION(drain,
         "A stopping node spreads its clients' disconnects over this time, and keeps serving "
         "meanwhile.",
         kDelay)
      .reloads();
  OPTION(timeout,
         "A graceful stop may take this long after `drain`. Then the node exits with status 1.",
         kPositiveTime)
      .reloads();
}

void add_rows(const Rows& rows, BanStorage& in) {
  OPTION(file,
         "[Bans](bans.md#on-disk) are kept in this file. The default is `gyre-bans.db` in "
         "`$STATE_DIRECTORY`, or else in the working directory unless the engine stores bans.");
}

}  // namespace gyre::config
