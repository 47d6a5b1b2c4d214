gyre_library(consumer_core
  SOURCES attempt.cpp consumer.cpp decoder.cpp message.cpp metrics.cpp
  PUBLIC gyre::config gyre::runtime
  PRIVATE gyre::api gyre::auth gyre::config_schema OpenSSL::Crypto)

add_subdirectory(kafka)
add_subdirectory(postgres)
add_subdirectory(redis_stream)

gyre_library(consumers
  SOURCES consumers.cpp
  PUBLIC gyre::api gyre::consumer_core
  PRIVATE gyre::kafka_source gyre::postgres_outbox gyre::redis_stream_source)
