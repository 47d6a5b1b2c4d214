gyre_library(http
  SOURCES authorization.cpp connections.cpp http_connection.cpp message.cpp origin.cpp refusals.cpp
          request_parser.cpp router.cpp trust.cpp
  PUBLIC gyre::net
  PRIVATE gyre::asio gyre::config OpenSSL::Crypto)
