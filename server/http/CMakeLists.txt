gyre_library(http_client
  SOURCES client.cpp client_request.cpp
  PRIVATE gyre::asio gyre::proto Boost::url OpenSSL::SSL)
