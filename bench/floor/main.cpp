// gyre-floor PORT: the server that costs the least. It runs until a signal ends it.

#include <sys/resource.h>

#include <cstdio>
#include <exception>
#include <string>

#include "bench/floor/floor.hpp"

int main(int argc, char** argv) {
  const std::size_t port = argc == 2 ? gyre::load::leading_number(argv[1]) : 0;
  if (argc != 2 || port > 65'535 || std::to_string(port) != argv[1]) {
    std::fputs("usage: gyre-floor PORT (0 for any free one)\n", stderr);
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
    server.serve();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gyre-floor: %s\n", error.what());
    return 1;
  }
}
