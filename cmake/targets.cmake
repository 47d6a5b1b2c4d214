# gyre_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
#
# The static library gyre::NAME. Its headers are included by their path from the project's root.
function(gyre_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(gyre_${name} STATIC ${ARG_SOURCES})
  add_library(gyre::${name} ALIAS gyre_${name})
  target_include_directories(gyre_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(gyre_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# gyre_compile_as_one(TARGET)
#
# For a target whose sources are small and share their headers: a release build then reads those
# once. Other builds are left alone, because the linter needs the sources apart.
function(gyre_compile_as_one target)
  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endfunction()

# gyre_test(NAME [CONCURRENT] SOURCES file... LIBRARIES target...)
#
# The GoogleTest program NAME_test. CONCURRENT suites carry the CTest label "concurrent" and are
# built by the target concurrent_tests: they are the ones that run under ThreadSanitizer.
function(gyre_test name)
  cmake_parse_arguments(ARG "CONCURRENT" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_test PRIVATE ${ARG_LIBRARIES} GTest::gtest_main)
  # Optimising test code costs minutes of build time and saves seconds.
  target_compile_options(${name}_test PRIVATE -O0)
  gyre_compile_as_one(${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  if(ARG_CONCURRENT)
    set_tests_properties(${name} PROPERTIES LABELS concurrent)
    add_dependencies(concurrent_tests ${name}_test)
  endif()
endfunction()
