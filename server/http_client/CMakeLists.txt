gyre_library(http_client
  SOURCES client.cpp request.cpp
  SEPARATE reply.cpp
  PUBLIC gyre::net
  PRIVATE gyre::asio)
