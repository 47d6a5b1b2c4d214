gyre_library(util
  SOURCES base64.cpp glob.cpp networks.cpp percent_decoding.cpp regex.cpp url.cpp
          utf8.cpp version.cpp
  PUBLIC Boost::url
  PRIVATE PkgConfig::RE2)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS GYRE_VERSION="${PROJECT_VERSION}")
