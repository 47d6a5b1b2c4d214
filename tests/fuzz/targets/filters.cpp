// Parts: a filter in JSON, then tags, each `name=value`.

#include <cstdlib>

#include "proto/codec.hpp"
#include "proto/filter.hpp"
#include "tests/fuzz/targets.hpp"

namespace gyre::fuzz {
namespace {

void check_order(const std::string& left, const std::string& right) {
  const auto holds = [](const std::string& tag, const char* cmp, const std::string& value) {
    return proto::matches({.key = "k", .cmp = cmp, .val = value}, {{"k", tag}});
  };
  const bool less = holds(left, "lt", right);
  const bool at_least = holds(left, "gte", right);
  require(less == holds(right, "gt", left) && at_least == holds(right, "lte", left),
          "comparisons mirror each other");
  const bool numbers = holds(left, "gte", left) && holds(right, "gte", right);
  require(numbers ? less != at_least : !less && !at_least, "numbers alone have an order");
  if (!numbers) return;
  // Rounding may make two numbers equal, but never swaps them.
  const double rounded_left = std::strtod(left.c_str(), nullptr);
  const double rounded_right = std::strtod(right.c_str(), nullptr);
  require(less ? rounded_left <= rounded_right : rounded_left >= rounded_right,
          "the order is that of doubles", left + ' ' + right);
}

// The same by De Morgan's laws: holds exactly when `filter` does not.
proto::FilterNode negated(proto::FilterNode filter) {
  if (filter.op == "not") return filter.nodes.front();
  if (filter.op.empty()) return {.op = "not", .nodes = {filter}};
  filter.op = filter.op == "and" ? "or" : "and";
  for (proto::FilterNode& node : filter.nodes) node = negated(std::move(node));
  return filter;
}

}  // namespace

void fuzz_filters(std::string_view input) {
  const std::string json = R"({"subs":{"a":{"tf":)" + std::string{take_part(input)} + "}}}";
  proto::StringMap tags;
  for (std::string previous; !input.empty();) {
    std::string_view value = take_part(input);
    std::string& tag = tags[std::string{take_part(value, "=")}];
    check_order(previous, tag.assign(value));
    previous = tag;
  }

  proto::ConnectRequest request;
  if (proto::decode(proto::Format::json, json, request) || !request.subs["a"].tf) return;
  const proto::FilterNode filter = *request.subs["a"].tf;
  if (proto::validate(filter)) return;
  const bool matches = proto::matches(filter, tags);

  const proto::FilterNode opposite = negated(filter);
  require(!proto::validate(opposite) && proto::matches(opposite, tags) != matches,
          "a filter's negation says the opposite");
  std::string bytes;
  require(proto::encode(proto::Format::protobuf, request, bytes) &&
              !proto::decode(proto::Format::protobuf, bytes, request) &&
              proto::matches(request.subs["a"].tf.value(), tags) == matches,
          "a filter says the same in Protobuf");
}

}  // namespace gyre::fuzz
