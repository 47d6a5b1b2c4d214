#pragma once

#include "config/config.hpp"
#include "config/schema/options.hpp"

namespace gyre::config {

/// The options that a server with this configuration acts on, those of the named lists included.
/// Left out are those of a section that is switched off, of a proxy or an engine that nothing
/// uses, and those that another option makes idle.
Options options_in_effect(Config& config);

}  // namespace gyre::config
