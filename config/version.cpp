#include "config/version.hpp"

namespace gyre::config {

std::string_view version() { return GYRE_VERSION; }

}  // namespace gyre::config
