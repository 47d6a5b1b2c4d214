#include "tests/fuzz/targets.hpp"

#include <algorithm>

namespace gyre::fuzz {

std::span<const Target> targets() {
  static constexpr Target kTargets[] = {
      {"admin", fuzz_admin},       {"api", fuzz_api},       {"cluster", fuzz_cluster},
      {"commands", fuzz_commands}, {"config", fuzz_config}, {"deltas", fuzz_deltas},
      {"filters", fuzz_filters},   {"proxy", fuzz_proxy},   {"session", fuzz_session},
      {"tokens", fuzz_tokens},
  };
  return kTargets;
}

std::string_view take_part(std::string_view& input, std::string_view separator) {
  const std::string_view part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(part.size() + separator.size(), input.size()));
  return part;
}

}  // namespace gyre::fuzz
