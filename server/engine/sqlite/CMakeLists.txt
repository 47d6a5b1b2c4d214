gyre_library(sqlite_engine
  SOURCES backup.cpp committer.cpp database.cpp epochs.cpp file.cpp log_check.cpp maps.cpp
          records.cpp series.cpp sqlite_engine.cpp store.cpp streams.cpp sweep.cpp
  PUBLIC gyre::engine
  PRIVATE SQLite::SQLite3)
