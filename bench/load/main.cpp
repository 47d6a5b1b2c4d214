// gyre-bench: see docs/sizing.md.

#include <csignal>
#include <cstdio>
#include <exception>
#include <string_view>

#include "bench/load/command_line.hpp"
#include "bench/load/crowd/crowds.hpp"
#include "bench/load/report.hpp"
#include "bench/load/run.hpp"

int main(int argc, char** argv) {
  using namespace gyre::load;
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL.
  try {
    if (argc > 1 && std::string_view{argv[1]} == "crowd") {
      const std::optional<CrowdPlan> plan = parse_crowd_command_line(argc - 1, argv + 1);
      if (plan) std::puts(run_crowd(*plan).c_str());
      return 0;
    }
    const std::optional<Plan> plan = parse_command_line(argc, argv);
    if (!plan) return 0;
    const Result result = run(*plan);
    const std::string report =
        plan->json ? json_report(*plan, result) + "\n" : text_report(*plan, result);
    std::fputs(report.c_str(), stdout);
    return result.faults == Faults{} ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gyre-bench: %s\n", error.what());
    return dynamic_cast<const CheckFailure*>(&error) ? 1 : 2;
  }
}
