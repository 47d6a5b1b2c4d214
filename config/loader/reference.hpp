#pragma once

#include <string>

namespace gyre::config {

/// The text of docs/options.md, which `gyre configdoc` prints.
std::string options_reference();

}  // namespace gyre::config
