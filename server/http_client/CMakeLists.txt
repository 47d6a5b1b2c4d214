gyre_library(http_client
  SOURCES client.cpp connection.cpp pool.cpp request.cpp resolver.cpp url.cpp
  SEPARATE reply.cpp
  PRIVATE gyre::asio gyre::config gyre::proto gyre::tls Boost::url OpenSSL::SSL)
