#pragma once

#include <string>

#include "config/schema/options.hpp"
#include "config/schema/report.hpp"
#include "config/sources/document.hpp"

/// Between an option's member and a document's value, both ways.
namespace gyre::config {

/// Files and JSON follow one set of rules, variables and flags another: there 0 is a value like any
/// other, a duration needs its unit, and a list is split at spaces. What a `${NAME}` in a file
/// stands for is read as a variable is.
enum class Syntax { document, text };

/// Sets the option's member, or reports why not. `where` becomes the key's origin. Not for Records:
/// their items' options are assigned one by one.
void assign(const Option& option, const Value& value, Syntax syntax, const std::string& where,
            Report& report);

Value value_of(const Option& option);

/// The values that an integer or a duration may take, such as "0 to 65535"; else empty.
std::string describe_range(const Option& option);

}  // namespace gyre::config
