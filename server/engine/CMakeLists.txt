gyre_library(engine
  SOURCES broker_diagnostics.cpp broker_pair.cpp event_codec.cpp map_rules.cpp map_series.cpp
          memory/broker.cpp memory/idempotency_keys.cpp memory/map.cpp memory/map_store.cpp
          memory/map_table.cpp memory/presence.cpp memory/stream.cpp memory/stream_table.cpp
          stream_rules.cpp
  PUBLIC gyre::proto gyre::runtime
  PRIVATE Boost::headers OpenSSL::Crypto)

add_subdirectory(nats)
add_subdirectory(redis)
add_subdirectory(sqlite)
