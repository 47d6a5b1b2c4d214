#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "util/strings.hpp"

// A fuzz target takes any bytes, and throws if Gyre breaks an invariant on them. It opens no
// connection, touches no file that the input names, and keeps nothing from one input to the next.

namespace gyre::fuzz {

void fuzz_admin(std::string_view input);
void fuzz_api(std::string_view input);
void fuzz_cluster(std::string_view input);
void fuzz_commands(std::string_view input);
void fuzz_config(std::string_view input);
void fuzz_consumers(std::string_view input);
void fuzz_deltas(std::string_view input);
void fuzz_filters(std::string_view input);
void fuzz_poll(std::string_view input);
void fuzz_proxy(std::string_view input);
void fuzz_session(std::string_view input);
void fuzz_tokens(std::string_view input);

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
};

inline constexpr Target kTargets[] = {
    {"admin", fuzz_admin},       {"api", fuzz_api},         {"cluster", fuzz_cluster},
    {"commands", fuzz_commands}, {"config", fuzz_config},   {"consumers", fuzz_consumers},
    {"deltas", fuzz_deltas},     {"filters", fuzz_filters}, {"poll", fuzz_poll},
    {"proxy", fuzz_proxy},       {"session", fuzz_session}, {"tokens", fuzz_tokens},
};

inline void require(bool holds, std::string_view invariant, std::string_view evidence = {}) {
  if (holds) return;
  throw std::logic_error{"it does not hold that " + std::string{invariant} + ": " +
                         std::string{evidence}};
}

/// Removes and returns what comes before the first `separator`, or all if there is none.
inline std::string_view take_part(std::string_view& input, std::string_view separator = "~~") {
  return take_until(separator, input);
}

}  // namespace gyre::fuzz
