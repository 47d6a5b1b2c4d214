gyre_library(node
  SOURCES engines.cpp heap_trimmer.cpp limits.cpp monitor.cpp node.cpp
  PUBLIC gyre::config_loader gyre::http
  PRIVATE gyre::admin gyre::api gyre::asio gyre::cluster gyre::engine gyre::events gyre::http_client
          gyre::nats_engine gyre::redis_engine gyre::sqlite_engine gyre::transport)
