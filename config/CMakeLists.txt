# What the running server needs: the settings' structs, patterns and the version.
gyre_library(config
  SOURCES glob.cpp regex.cpp version.cpp
  PRIVATE PkgConfig::RE2)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS GYRE_VERSION="${PROJECT_VERSION}")
