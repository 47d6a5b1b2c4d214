#pragma once

#include <string>

#include "server/engine/sqlite/database.hpp"

namespace gyre::sqlite {

/// Opens the history's file, or creates it, and locks out every other process. Throws an Error for
/// the operator if it cannot be used; neither the file nor its log has then been changed.
Database open_file(const std::string& path);

}  // namespace gyre::sqlite
