gyre_library(http_client
  SOURCES client.cpp pool.cpp request.cpp
  SEPARATE reply.cpp
  PUBLIC gyre::net
  PRIVATE gyre::asio)
