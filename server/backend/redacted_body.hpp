#pragma once

#include <string>
#include <string_view>

namespace gyre {

/// Describes the body of a backend's response for the log, in a few hundred printable characters at
/// most. JSON is shown with its keys, booleans and short numbers, as in
/// {"success":false,"code":403,"message":"..."}. Strings, long numbers and any other kind of body
/// may hold a secret, so their content is left out.
std::string redact_body(std::string_view body);

}  // namespace gyre
