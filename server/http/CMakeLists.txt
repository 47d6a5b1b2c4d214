gyre_library(http
  SOURCES authorization.cpp connections.cpp error_responses.cpp http_connection.cpp message.cpp
          origin.cpp request_parser.cpp router.cpp trusted_sources.cpp
  PUBLIC gyre::net
  PRIVATE gyre::asio gyre::config OpenSSL::Crypto)
