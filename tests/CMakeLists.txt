add_custom_target(concurrent_tests)

add_subdirectory(util)
add_subdirectory(queue)
add_subdirectory(writer)
add_subdirectory(medium)
add_subdirectory(proto)
add_subdirectory(config)
add_subdirectory(server/runtime)
add_subdirectory(server/engine)
add_subdirectory(server/auth)
add_subdirectory(server/hub)
add_subdirectory(server/backend)
add_subdirectory(server/session)
add_subdirectory(server/cluster)
add_subdirectory(server/net)
add_subdirectory(server/http)
add_subdirectory(server/http_client)
add_subdirectory(server/api)
add_subdirectory(server/admin)
add_subdirectory(server/transport)
add_subdirectory(server/metrics)
add_subdirectory(server/events)
add_subdirectory(server/node)
include(node_tests.cmake)

# The sanitizers are for the server, and these are tools.
if(NOT GYRE_SANITIZE)
  add_subdirectory(bench)
  add_subdirectory(interop/autobahn)
endif()

# The linker keeps the first copy that it meets of an inline function. So one file compiled without
# optimisation, even one that runs only at start-up, slows std::string for the whole program.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME optimised_throughout
    COMMAND ${CMAKE_NM} --demangle --defined-only $<TARGET_FILE:gyre> $<TARGET_FILE:gyre-bench>)
  set_tests_properties(optimised_throughout PROPERTIES FAIL_REGULAR_EXPRESSION " std::addressof<")
endif()
