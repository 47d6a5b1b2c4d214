gyre_library(server_process SOURCES server_process.cpp)

gyre_test(redis
  SOURCES redis_feed_window_test.cpp redis_names_test.cpp redis_reply_test.cpp redis_term_test.cpp
  LIBRARIES gyre::redis_engine)
gyre_test(engine_contract CONCURRENT
  SOURCES contract_test.cpp redis_servers.cpp remote_contract_test.cpp remote_test_engine.cpp
  LIBRARIES gyre::asio gyre::nats_engine gyre::redis_engine gyre::server_process gyre::sqlite_engine
            PkgConfig::HIREDIS)
gyre_test(event_codec SOURCES event_codec_test.cpp LIBRARIES gyre::engine)
gyre_test(memory_engine CONCURRENT
  SOURCES memory_limit_test.cpp memory_test.cpp paced_walk_test.cpp
  LIBRARIES gyre::engine)

add_subdirectory(nats)
add_subdirectory(sqlite)
