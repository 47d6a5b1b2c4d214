# Language level, warnings, sanitizers and the compiler cache.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# A target's sources share most of their headers and templates, which a unity build reads once.
option(CMAKE_UNITY_BUILD "Compile the sources of each target together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# hiredis asks for this, and a precompiled header must be made with the macros of its users.
add_compile_definitions(_FILE_OFFSET_BITS=64)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports both inside std::string and std::optional where nothing is wrong.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # It takes a source file that is part of a larger unit for a header.
  add_compile_options($<$<BOOL:$<TARGET_PROPERTY:UNITY_BUILD>>:-Wno-subobject-linkage>)
  # In a coroutine's loop, g++ 12 may pack two registers into a vector before it has loaded them. A
  # shared_ptr that is carried to the next iteration is then released twice, as in Replay::send().
  add_compile_options(-fno-tree-slp-vectorize)
  # By default inlining may grow a large unit by 40%, which costs a publish 4% more instructions.
  # A target cannot have a value of its own: g++ takes that of the precompiled header.
  add_compile_options(--param=inline-unit-growth=70)
  # Below 1 GiB of heap g++ need not collect its own garbage, which takes a tenth of its time.
  add_compile_options(--param=ggc-min-heapsize=1048576)
else()
  # Clang reports what libstdc++ 12 deprecates and then calls itself, as in std::stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
  # Without a time in it, a precompiled header that ccache has kept is still valid.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

if(GYRE_SANITIZE)
  add_compile_options(-fsanitize=${GYRE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GYRE_SANITIZE})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # At a fixed address, a server starts without relocating the sanitizers' large tables.
  add_compile_options(-fno-pie)
  add_link_options(-no-pie)
endif()

if(GYRE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

if(GYRE_COVERAGE)
  add_compile_options(--coverage -fprofile-update=atomic)
  add_link_options(--coverage)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(ccache_settings CCACHE_NOHASHDIR=1 CCACHE_SLOPPINESS=locale,pch_defines,time_macros)
  # With paths relative to the checkout, all of its build trees and clones share objects. That is
  # not for Clang, whose precompiled headers name the tree that they were made in.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND ccache_settings CCACHE_BASEDIR=${PROJECT_SOURCE_DIR})
  endif()
  set(CMAKE_CXX_COMPILER_LAUNCHER env ${ccache_settings} ${CCACHE})
endif()
if(GYRE_WERROR)
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER ${PROJECT_SOURCE_DIR}/tools/fail-on-warning)
endif()
