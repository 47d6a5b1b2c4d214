gyre_library(nats_engine
  SOURCES connection.cpp link.cpp nats_engine.cpp protocol.cpp servers.cpp subjects.cpp
  PUBLIC gyre::engine
  PRIVATE gyre::http_client gyre::tls Boost::url)
