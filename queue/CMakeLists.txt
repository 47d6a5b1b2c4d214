# Part of Gyre's build, and a project of its own that needs none of the server's libraries.
cmake_minimum_required(VERSION 3.25)
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  project(gyre-queue LANGUAGES CXX)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH root)

add_library(gyre_queue INTERFACE)
add_library(gyre::queue ALIAS gyre_queue)
set_target_properties(gyre_queue PROPERTIES EXPORT_NAME queue)
target_compile_features(gyre_queue INTERFACE cxx_std_20)
target_include_directories(gyre_queue INTERFACE
  $<BUILD_INTERFACE:${root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(gyre_queue INTERFACE Threads::Threads)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/gyre-queue)
install(TARGETS gyre_queue EXPORT gyre-queue-targets)
install(EXPORT gyre-queue-targets NAMESPACE gyre:: DESTINATION ${package_dir} COMPONENT queue)
install(FILES gyre-queue-config.cmake DESTINATION ${package_dir} COMPONENT queue)
install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gyre/queue COMPONENT queue
        FILES_MATCHING PATTERN *.hpp)
