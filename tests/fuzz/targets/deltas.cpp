// Parts: a base and a target. The target is also tried as a delta.

#include "proto/fossil.hpp"
#include "proto/json_reader.hpp"
#include "proto/json_writer.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/apply_delta.hpp"
#include "util/utf8.hpp"

namespace gyre::fuzz {
namespace {

void check_delta(std::string_view base, std::string_view target) {
  const std::string delta = proto::create_delta(base, target);
  require(proto::apply_delta(base, delta) == target, "a delta gives its target", delta);
  if (!is_utf8(target)) return;
  const std::optional<std::string> quoted = proto::to_json_string(delta);
  require(quoted && proto::parse_json_string(*quoted) == delta, "a delta of text survives JSON",
          delta);
}

}  // namespace

void fuzz_deltas(std::string_view input) {
  // Copies, so that AddressSanitizer sees a read past either.
  const std::string base{take_part(input)};
  const std::string target{input};
  check_delta(base, target);
  // Chance seldom makes the two alike.
  const std::size_t middle = base.size() / 2;
  check_delta(base, base.substr(middle) + target + base.substr(0, middle));
  if (const auto applied = proto::apply_delta(base, target)) check_delta(base, *applied);
}

}  // namespace gyre::fuzz
