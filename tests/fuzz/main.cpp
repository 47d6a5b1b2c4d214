// libFuzzer's entry. GYRE_FUZZ_TARGET names the target.

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/targets.hpp"

namespace {

const gyre::fuzz::Target& chosen_target() {
  const char* name = std::getenv("GYRE_FUZZ_TARGET");
  std::string names;
  for (const gyre::fuzz::Target& target : gyre::fuzz::kTargets) {
    if (name != nullptr && target.name == name) return target;
    names.append(" ").append(target.name);
  }
  std::fprintf(stderr, "set GYRE_FUZZ_TARGET to one of:%s\n", names.c_str());
  std::_Exit(2);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const gyre::fuzz::Target& target = chosen_target();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
