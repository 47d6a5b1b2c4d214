#include <getopt.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <optional>
#include <regex>
#include <string>
#include <string_view>
#include <thread>

#include "bench/queues/race.hpp"

namespace {

constexpr auto kUsage = R"(Races Gyre's queues against their rivals and prints medians and ratios.

  --filter REGEX  only the cases whose name matches
  --rounds N      runs of each contender, interleaved (default 12)
  --time MS       least duration of a run (default 300)
  --list          print the cases' names and stop
)";

struct Options {
  std::regex filter{""};
  int rounds = 12;
  int milliseconds = 300;
  bool list = false;
  bool help = false;
};

bool parse_positive(const char* flag, std::string_view text, int& out) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), out);
  if (error == std::errc{} && end == text.end() && out > 0) return true;
  std::fprintf(stderr, "%s takes a whole number above 0\n", flag);
  return false;
}

bool parse_filter(const char* text, std::regex& out) {
  try {
    out.assign(text);
    return true;
  } catch (const std::regex_error& error) {
    std::fprintf(stderr, "--filter is not a regular expression: %s\n", error.what());
    return false;
  }
}

std::optional<Options> parse(int argc, char** argv) {
  static constexpr std::array<option, 6> kFlags{{{"filter", required_argument, nullptr, 'f'},
                                                 {"rounds", required_argument, nullptr, 'r'},
                                                 {"time", required_argument, nullptr, 't'},
                                                 {"list", no_argument, nullptr, 'l'},
                                                 {"help", no_argument, nullptr, 'h'}}};
  Options options;
  for (int flag = 0; (flag = getopt_long(argc, argv, "", kFlags.data(), nullptr)) != -1;) {
    if (flag == '?') return std::nullopt;
    if (flag == 'f' && !parse_filter(optarg, options.filter)) return std::nullopt;
    if (flag == 'r' && !parse_positive("--rounds", optarg, options.rounds)) return std::nullopt;
    if (flag == 't' && !parse_positive("--time", optarg, options.milliseconds)) return std::nullopt;
    options.list |= flag == 'l';
    options.help |= flag == 'h';
  }
  if (optind == argc) return options;
  std::fprintf(stderr, "unexpected argument '%s'\n", argv[optind]);
  return std::nullopt;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace gyre::bench;

  const auto options = parse(argc, argv);
  if (!options || options->help) {
    std::fputs(kUsage, options ? stdout : stderr);
    return options ? 0 : 2;
  }

  Races races;
  add_writer_races(races);
  add_blocking_channel_races(races);
  add_async_channel_races(races);
  add_timed_waiter_races(races);
  add_mailbox_races(races);
  std::erase_if(races, [&](const Race& race) {
    return !std::regex_search(race.family + "/" + race.name, options->filter);
  });
  if (races.empty()) {
    std::fputs("--filter matches no case; --list alone shows them all\n", stderr);
    return 2;
  }
  if (options->list) {
    for (const Race& race : races) std::printf("%s/%s\n", race.family.c_str(), race.name.c_str());
    return 0;
  }

  // Until a process has had a second thread, glibc's mutexes and libstdc++'s reference counts skip
  // their atomic instructions, which no user of a queue would enjoy.
  std::thread{[] {}}.join();

  int no_flags = 1;
  benchmark::Initialize(&no_flags, argv);
  return run_races(races, options->rounds, std::chrono::milliseconds{options->milliseconds}) ? 0
                                                                                             : 1;
}
