#include "config/sections/code_transform.hpp"

#include <cstddef>
#include <set>

#include "config/schema/rows.hpp"
#include "config/schema/section_report.hpp"
#include "util/regex.hpp"

namespace gyre::config {
namespace {

constexpr Range kErrorOrDisconnectCode{100, 4999};

void add_disconnect_transform(const Rows& rows, CodeTransform<ToDisconnect>& in) {
  OPTION(code, "The item applies to the error with this code.", kErrorOrDisconnectCode);
  OPTION(to.code, "The client is disconnected with this code.", {3000, 4999});
  OPTION(to.reason, "The client gets this reason, of 1 to 123 ASCII characters.");
}

void add_response_transform(const Rows& rows, CodeTransform<ToHttpResponse>& in) {
  OPTION(code, "The item applies to the error or disconnect with this code.",
         kErrorOrDisconnectCode);
  OPTION(to.status_code, "The response has this status.", {200, 599});
  OPTION(to.body, "The response has this body, by default the code's text.");
}

void check_target(const ToDisconnect& to, const SectionReport& report) {
  if (to.code == 0) report.error("code", "is missing", "give the disconnect's code");
  if (!regex_matches(R"(^[[:ascii:]]{1,123}$)", to.reason)) {
    report.error("reason", to.reason.empty() ? "is missing" : "does not fit a close frame",
                 "write 1 to 123 ASCII characters");
  }
}

void check_target(const ToHttpResponse& to, const SectionReport& report) {
  if (to.status_code == 0) report.error("status_code", "is missing", "give the HTTP status");
}

template <class To>
void check_transforms(const CodeTransforms<To>& section, const SectionReport& report) {
  report.require_enabled(!section.transforms.empty());
  std::set<std::int64_t> codes;
  std::size_t index = 0;
  for (const auto& [code, to] : section.transforms) {
    const SectionReport item = report.item("transforms", std::to_string(index++));
    if (code == 0) {
      item.error("code", "is missing", "give the code that the item is for");
    } else if (!codes.insert(code).second) {
      item.error("code", "is taken by an earlier item", "keep one");
    }
    check_target(to, item.under("to"));
  }
}

}  // namespace

void add_rows(const Rows& rows, CodeTransforms<ToDisconnect>& in) {
  OPTION(enabled,
         "Lets `transforms` choose the disconnect that a one-way client gets for a connect error.");
  rows.add_list(
      "transforms", in.transforms, add_disconnect_transform,
      "Each item maps one error to a disconnect. Others follow the [usual rule](codes.md).");
}

void add_rows(const Rows& rows, CodeTransforms<ToHttpResponse>& in) {
  OPTION(enabled, "Answers a failed connect with an HTTP status, not a `disconnect` push.");
  rows.add_list("transforms", in.transforms, add_response_transform,
                "Each item maps one code to a response. Other codes get status 500.");
}

void validate(const CodeTransforms<ToDisconnect>& section, const SectionReport& report) {
  check_transforms(section, report);
}

void validate(const CodeTransforms<ToHttpResponse>& section, const SectionReport& report) {
  check_transforms(section, report);
}

}  // namespace gyre::config
