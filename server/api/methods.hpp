#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "server/api/call.hpp"
#include "server/api/field_lister.hpp"
#include "server/api/request_reader.hpp"
#include "server/api/responses.hpp"
#include "server/runtime/async.hpp"

// Calls the functions of service.hpp by a method's name, with JSON in and out.

namespace gyre::api {

struct Method {
  std::string_view name;
  std::optional<int> legacy_number;

  /// Reads the parameters, runs the method and encodes its result. If the text is malformed,
  /// nothing runs, and the caller reports the error that `reader` then holds.
  Async<JsonResult> (*run)(Call call, RequestReader& reader);
  /// Reads one member of the parameters and discards it, so that a batch can be validated first.
  bool (*check_member)(proto::JsonReader& json);
  /// The fields of its parameters, for the OpenAPI description.
  std::vector<Field> (*fields)();
  bool is_broadcast;
};

/// Every method but `batch`.
std::span<const Method> methods();

/// Returns null if there is none with exactly this name.
const Method* find_method(std::string_view name);

/// Runs `method` with the JSON object `parameters`, which must outlive the coroutine. It fails with
/// 104 (not found) if `method` is null, and with 107 (bad request) if the text is malformed.
/// `origin.method` names the source of the call, such as "batch", in the log.
Async<JsonResult> call_method(Call origin, const Method* method, std::string_view parameters);

}  // namespace gyre::api
