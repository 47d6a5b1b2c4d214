# gyre_library(NAME SOURCES file... [BATCHES n] [SEPARATE file...]
#              [PUBLIC target...] [PRIVATE target...])
#
# The static library gyre::NAME. Its headers are included by their path from the project's root.
#
# Its sources are compiled as one unit. Where an edit would then take more than about ten seconds
# to build, BATCHES divides SOURCES into that many units for the optimised builds. A SEPARATE
# source, such as one that instantiates much of a template library, is a unit of its own in them.
function(gyre_library name)
  add_library(gyre_${name} STATIC)
  add_library(gyre::${name} ALIAS gyre_${name})
  _gyre_fill_target(gyre_${name} ${ARGN})
endfunction()

# gyre_program(NAME ...)
#
# The program NAME, in GYRE_OUTPUT_DIR. The arguments are those of gyre_library().
function(gyre_program name)
  add_executable(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GYRE_OUTPUT_DIR})
  _gyre_fill_target(${name} ${ARGN})
endfunction()

function(_gyre_fill_target target)
  cmake_parse_arguments(ARG "" "BATCHES" "SOURCES;SEPARATE;PUBLIC;PRIVATE" ${ARGN})
  target_sources(${target} PRIVATE ${ARG_SOURCES} ${ARG_SEPARATE})
  target_precompile_headers(${target} REUSE_FROM gyre_standard_headers)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})

  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    set_property(SOURCE ${ARG_SEPARATE} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
    if(ARG_BATCHES)
      list(LENGTH ARG_SOURCES count)
      math(EXPR size "(${count} + ${ARG_BATCHES} - 1) / ${ARG_BATCHES}")
      set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE ${size})
    endif()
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
  target_precompile_headers(${name}_test REUSE_FROM gyre_test_headers)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  if(ARG_CONCURRENT)
    set_tests_properties(${name} PROPERTIES LABELS concurrent)
    add_dependencies(concurrent_tests ${name}_test)
  endif()
endfunction()
