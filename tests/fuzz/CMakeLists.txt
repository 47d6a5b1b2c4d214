set(sources
  offline_node.cpp peer.cpp stepped_loop.cpp transcript.cpp
  targets/admin.cpp targets/api.cpp targets/cluster.cpp targets/commands.cpp targets/config.cpp
  targets/consumers.cpp targets/deltas.cpp targets/filters.cpp targets/poll.cpp targets/proxy.cpp
  targets/session.cpp targets/tokens.cpp)
set(libraries
  gyre::asio gyre::nats_engine gyre::node gyre::redis_engine nlohmann_json::nlohmann_json
  ZLIB::ZLIB)

if(GYRE_TESTS)
  gyre_test(fuzz_seeds SOURCES seeds_test.cpp ${sources} LIBRARIES ${libraries})
  set_tests_properties(fuzz_seeds PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()

# Without GYRE_FUZZ it is only there for the linter to find.
add_executable(gyre-fuzz EXCLUDE_FROM_ALL main.cpp)
target_include_directories(gyre-fuzz PRIVATE ${PROJECT_SOURCE_DIR})

if(GYRE_FUZZ)
  target_sources(gyre-fuzz PRIVATE ${sources})
  target_link_libraries(gyre-fuzz PRIVATE ${libraries})
  target_link_options(gyre-fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(gyre-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  # Coverage of the harness's own checks must not guide the fuzzer.
  target_compile_options(gyre-fuzz PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
  # These are mostly other libraries' templates, which take minutes to optimise under sanitizers.
  foreach(library asio events http http_client nats_engine net node redis_engine transport)
    target_compile_options(gyre_${library} PRIVATE -O0)
  endforeach()
endif()
