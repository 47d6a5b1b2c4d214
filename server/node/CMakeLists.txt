gyre_library(node_core
  SOURCES core.cpp
  PUBLIC gyre::cluster gyre::events gyre::session)

gyre_library(node
  SOURCES endpoints.cpp engines.cpp heap_trimmer.cpp limits.cpp monitor.cpp node.cpp
  PUBLIC gyre::admin gyre::api gyre::config_loader gyre::consumers gyre::node_core
         gyre::transport
  PRIVATE gyre::asio gyre::http_client gyre::nats_engine gyre::redis_engine gyre::sqlite_engine)
