gyre_test(kafka
  SOURCES client_test.cpp read_position_test.cpp ../../engine/server_process.cpp
  LIBRARIES gyre::kafka_source PkgConfig::RDKAFKA)
