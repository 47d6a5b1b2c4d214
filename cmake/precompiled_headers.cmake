# Precompiled headers. One serves only code that is compiled with its flags, so there are two:
# gyre_standard_headers for the programs, and gyre_test_headers for the tests.

set(standard_headers
  <algorithm> <array> <atomic> <charconv> <chrono> <coroutine> <deque> <functional> <list> <map>
  <memory> <mutex> <optional> <set> <span> <stdexcept> <string> <string_view> <thread>
  <unordered_map> <unordered_set> <utility> <variant> <vector>)

# CMake precompiles headers only for a target that has a source.
set(empty_source ${PROJECT_BINARY_DIR}/empty.cpp)
file(CONFIGURE OUTPUT ${empty_source} CONTENT "")

add_library(gyre_standard_headers OBJECT EXCLUDE_FROM_ALL ${empty_source})
target_precompile_headers(gyre_standard_headers PRIVATE ${standard_headers})

if(GYRE_TESTS)
  add_library(gyre_test_headers OBJECT EXCLUDE_FROM_ALL ${empty_source})
  target_precompile_headers(gyre_test_headers PRIVATE ${standard_headers} <gtest/gtest.h>)
  target_link_libraries(gyre_test_headers PRIVATE GTest::gtest)
  target_compile_options(gyre_test_headers PRIVATE -O0)
endif()
