gyre_library(consumer_core
  SOURCES attempt.cpp consumer.cpp decoder.cpp message.cpp metrics.cpp
  PUBLIC gyre::config gyre::runtime
  PRIVATE gyre::api gyre::auth gyre::config_schema OpenSSL::Crypto)

add_subdirectory(postgres)

gyre_library(consumers
  SOURCES consumers.cpp
  PUBLIC gyre::api gyre::consumer_core
  PRIVATE gyre::postgres_outbox)
