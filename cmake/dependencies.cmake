# Libraries come from the system. The build downloads nothing.

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(SQLite3 3.37 REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8cpp/utf8.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(HIREDIS REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(PQ REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(RDKAFKA REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET liburing>=2.2)

# pkg_check_modules() asks some twenty questions, and with an RE2 that needs Abseil, as Debian 13's
# does, pkgconf takes seconds over each. So ask one, once.
find_path(RE2_INCLUDE_DIR re2/re2.h REQUIRED)
if(NOT RE2_LINK_FLAGS)
  execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --libs re2
                  OUTPUT_VARIABLE flags COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(flags UNIX_COMMAND "${flags}")
  set(RE2_LINK_FLAGS "${flags}" CACHE STRING "What links RE2")
endif()
add_library(PkgConfig::RE2 INTERFACE IMPORTED)
target_include_directories(PkgConfig::RE2 INTERFACE ${RE2_INCLUDE_DIR})
target_link_libraries(PkgConfig::RE2 INTERFACE ${RE2_LINK_FLAGS})

if(GYRE_TESTS)
  find_package(GTest CONFIG REQUIRED)
  find_package(rapidcheck CONFIG REQUIRED)
endif()
