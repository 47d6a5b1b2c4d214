// gyre-floor PORT [PING_MS]: the server that costs the least. It runs until a signal ends it.

#include <sys/resource.h>

#include <cstdio>
#include <exception>
#include <string>

#include "bench/floor/floor.hpp"

int main(int argc, char** argv) {
  const std::size_t port = argc > 1 ? gyre::load::leading_number(argv[1]) : 0;
  const std::size_t ping_ms = argc > 2 ? gyre::load::leading_number(argv[2]) : 0;
  if (argc != (ping_ms > 0 ? 3 : 2) || port > 65'535 || std::to_string(port) != argv[1]) {
    std::fputs("usage: gyre-floor PORT (0 for any free one) [MILLISECONDS BETWEEN PINGS]\n",
               stderr);
    return 2;
  }
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  try {
    gyre::floor::Floor server{static_cast<std::uint16_t>(port)};
    std::printf("listening on %d\n", server.port());
    std::fflush(stdout);
    server.serve(std::chrono::milliseconds{ping_ms});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gyre-floor: %s\n", error.what());
    return 1;
  }
}
