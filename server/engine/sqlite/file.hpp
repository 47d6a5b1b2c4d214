#pragma once

#include <string>

#include "server/engine/sqlite/database.hpp"
#include "server/engine/sqlite/descriptor.hpp"

// Opens and checks the history file. If it is unusable, these throw an Error meant for the
// operator, and leave the file and its log unchanged.

namespace gyre::sqlite {

struct NodeFile {
  ~NodeFile();

  Descriptor lock;  ///< Keeps other nodes out. It is closed after the database.
  Database database;
};

/// Opens or creates the file for a node. Other processes can still read it, unless the disk has no
/// room for the index that they would share.
NodeFile open_file(const std::string& path);

/// Opens an existing file to read it, whether or not a node has it open.
Database open_for_backup(const std::string& path);

/// Throws unless a node would accept this database, which is a copy of the file at `path`.
void check_copy(Database& copy, const std::string& path);

/// The absolute path without symbolic links. The log lies beside that, and SQLite never mistakes it
/// for a URI.
std::string resolve_path(const std::string& path);

}  // namespace gyre::sqlite
