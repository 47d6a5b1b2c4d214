gyre_test(queue CONCURRENT
  SOURCES queue_test.cpp segmented_queue_test.cpp
  LIBRARIES gyre::queue)
gyre_test(channel CONCURRENT
  SOURCES async_channel_test.cpp channel_model_test.cpp channel_test.cpp
  LIBRARIES gyre::queue Boost::headers)

if(NOT GYRE_SANITIZE)
  add_test(NAME queue_package
    COMMAND ${CMAKE_COMMAND} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/package
            -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/package_test.cmake)
  set_tests_properties(queue_package PROPERTIES TIMEOUT 600)
endif()

# Never built: it tells clang-tidy and editors how to compile the outside project.
set(as_installed ${CMAKE_CURRENT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${as_installed}/gyre)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/queue ${as_installed}/gyre/queue SYMBOLIC)
add_library(queue_package_sources OBJECT EXCLUDE_FROM_ALL package/squares.cpp)
target_include_directories(queue_package_sources PRIVATE ${as_installed})
