gyre_library(kafka_source
  SOURCES client.cpp event_queue.cpp kafka_source.cpp partition_reader.cpp properties.cpp
          read_position.cpp statistics.cpp
  PUBLIC gyre::consumer_core
  PRIVATE gyre::net nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::RDKAFKA)
