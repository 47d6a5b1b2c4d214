#pragma once

#include <string>

#include "server/engine/sqlite/database.hpp"

namespace gyre::sqlite {

/// Opens or creates the history file, and locks out every other process. If the file is unusable,
/// throws an Error meant for the operator, and leaves the file and its log unchanged.
Database open_file(const std::string& path);

}  // namespace gyre::sqlite
