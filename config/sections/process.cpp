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
  rows.add("level", level, "The least important lines that are logged.").reloads();
  OPTION(file,
         "Append JSON lines to this file. Empty: text on a terminal, else JSON on standard error.");
}

void add_rows(const Rows& rows, Node& in) {
  OPTION(name, "The node's name in the API's `info`. Empty: `<hostname>_<port>`.");
  OPTION(threads, "Event loops. 0: one for each CPU that the process may use.", {0, 1024});
  OPTION(io_uring, "Hand a fan-out's sends to the kernel together, where the system allows.");
  OPTION(memory_limit,
         "Bytes of memory that the node [shares out](limits.md#memory) among its bounds. Empty: "
         "the cgroup's limit, or the machine's memory if that is less.",
         {kGiB / 32, 1024 * 1024 * kGiB})
      .protective();
}

void add_rows(const Rows& rows, Shutdown& in) {
  OPTION(drain, "Send the clients away evenly over this time, while all else goes on.", kDelay)
      .reloads();
  OPTION(timeout, "How long a graceful stop may take, after `drain`.", kPositiveTime).reloads();
}

void add_rows(const Rows& rows, BanStorage& in) {
  OPTION(file,
         "Where [bans](bans.md#on-disk) are kept. The first ban creates the file. Empty: "
         "`gyre-bans.db` in `$STATE_DIRECTORY`, or else, unless the engine stores them, in the "
         "working directory.");
}

}  // namespace gyre::config
