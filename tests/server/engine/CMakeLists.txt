gyre_library(server_process SOURCES server_process.cpp)

gyre_test(redis
  SOURCES redis/map_continuity_test.cpp redis/names_test.cpp redis/publish_window_test.cpp
          redis/resp_test.cpp redis/term_test.cpp
  LIBRARIES gyre::redis_engine)
gyre_test(engine_contract CONCURRENT
  SOURCES contract_test.cpp map_contract_test.cpp pattern_contract_test.cpp redis/servers.cpp
          remote_contract_test.cpp remote_test_engine.cpp
  LIBRARIES gyre::asio gyre::nats_engine gyre::redis_engine gyre::server_process gyre::sqlite_engine
            PkgConfig::HIREDIS)
gyre_test(event_codec SOURCES event_codec_test.cpp LIBRARIES gyre::engine)
gyre_test(memory_engine CONCURRENT
  SOURCES memory/limit_test.cpp memory/maps_test.cpp memory/memory_test.cpp sliced_iteration_test.cpp
  LIBRARIES gyre::engine)

add_subdirectory(nats)
add_subdirectory(sqlite)
