gyre_library(engine
  SOURCES event_codec.cpp idempotency_keys.cpp memory/broker.cpp memory/presence.cpp
          memory/stream.cpp reports.cpp stream_rules.cpp stream_table.cpp
  PUBLIC gyre::proto gyre::runtime
  PRIVATE Boost::headers OpenSSL::Crypto)

add_subdirectory(nats)
add_subdirectory(redis)
add_subdirectory(sqlite)
