#pragma once

#include <string>

#include "config/schema/options.hpp"
#include "config/schema/report.hpp"
#include "config/schema/value.hpp"

/// Converts a source's value into an option's member, and back.
namespace gyre::config {

/// Files and JSON are `document`. Variables, flags and what a `${NAME}` stands for are `text`:
/// there 0 is a value like any other, a duration needs its unit, and a list is split at spaces.
enum class Syntax { document, text };

/// Sets the option's member, or reports why not. `where` becomes the key's origin. The option must
/// not be a ListOfMaps, whose items' options are assigned one by one.
void assign(const Option& option, const Value& value, Syntax syntax, const std::string& where,
            Report& report);

Value value_of(const Option& option);

/// The values that an integer or a duration may take, such as "0 to 65535". Otherwise empty.
std::string describe_range(const Option& option);

}  // namespace gyre::config
