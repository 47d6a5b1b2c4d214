#pragma once

#include <string>

namespace gyre::config {

/// A JSON Schema (draft 7) of the configuration file, made from the table of options. It has each
/// option's key, type, range, default and meaning, but not the rules between options. It allows
/// only the usual spelling of keys and values, and none of the keys that only Centrifugo has.
std::string json_schema();

}  // namespace gyre::config
