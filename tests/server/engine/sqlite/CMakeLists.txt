gyre_test(sqlite_engine CONCURRENT
  SOURCES file_test.cpp maps_test.cpp sqlite_engine_test.cpp store_test.cpp
  LIBRARIES gyre::server_process gyre::sqlite_engine SQLite::SQLite3)
target_compile_definitions(sqlite_engine_test
  PRIVATE GYRE_SQLITE_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}")
