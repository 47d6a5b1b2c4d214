#include <chrono>
#include <cstdio>
#include <regex>
#include <string>
#include <thread>

#include <CLI/CLI.hpp>

#include "bench/queues/comparison.hpp"

int main(int argc, char** argv) {
  using namespace gyre::bench;

  std::regex filter{""};
  int rounds = 12;
  int milliseconds = 300;
  bool list = false;
  CLI::App app{"Compares Gyre's queues with their rivals and prints medians and ratios."};
  const auto set_filter = [&](const std::string& pattern) {
    try {
      filter.assign(pattern);
    } catch (const std::regex_error& error) {
      throw CLI::ValidationError{"--filter is not a regular expression", error.what()};
    }
  };
  app.add_option_function<std::string>("--filter", set_filter, "Only the cases whose name matches");
  app.add_option("--rounds", rounds, "Runs of each contender, interleaved (12)")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--time", milliseconds, "The least duration of a run, in ms (300)")
      ->check(CLI::Range(1, 1'000'000));
  app.add_flag("--list", list, "Print the cases' names and stop");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  Comparisons comparisons;
  add_writer_comparisons(comparisons);
  add_blocking_channel_comparisons(comparisons);
  add_async_channel_comparisons(comparisons);
  add_timed_waiter_comparisons(comparisons);
  add_mailbox_comparisons(comparisons);
  std::erase_if(comparisons, [&](const Comparison& comparison) {
    return !std::regex_search(comparison.family + "/" + comparison.name, filter);
  });
  if (comparisons.empty()) {
    std::fputs("--filter matches no case; --list alone shows them all\n", stderr);
    return 2;
  }
  if (list) {
    for (const Comparison& comparison : comparisons)
      std::printf("%s/%s\n", comparison.family.c_str(), comparison.name.c_str());
    return 0;
  }

  // Until a process has had a second thread, glibc's mutexes and libstdc++'s reference counts skip
  // their atomic instructions, which no user of a queue would enjoy.
  std::thread{[] {}}.join();

  int no_flags = 1;
  benchmark::Initialize(&no_flags, argv);
  return run_comparisons(comparisons, rounds, std::chrono::milliseconds{milliseconds}) ? 0 : 1;
}
