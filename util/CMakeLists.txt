gyre_library(util
  SOURCES base64.cpp glob.cpp networks.cpp percent_decoding.cpp regex.cpp strings.cpp url.cpp
          utf8.cpp version.cpp
  PUBLIC Boost::url
  PRIVATE OpenSSL::Crypto PkgConfig::RE2)
target_include_directories(gyre_util SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS GYRE_VERSION="${PROJECT_VERSION}")
