gyre_library(http_client
  SOURCES client.cpp large_reply.cpp reply_head.cpp request.cpp
  SEPARATE reply.cpp
  PUBLIC gyre::net
  PRIVATE gyre::asio ZLIB::ZLIB)
