gyre_library(sqlite_engine
  SOURCES committer.cpp database.cpp file.cpp records.cpp sqlite_engine.cpp store.cpp streams.cpp
  PUBLIC gyre::engine
  PRIVATE SQLite::SQLite3)
