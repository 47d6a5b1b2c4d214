gyre_library(http_client
  SOURCES client.cpp client_connection.cpp client_pool.cpp client_request.cpp client_resolver.cpp
          url.cpp
  SEPARATE client_reply.cpp
  PRIVATE gyre::asio gyre::config gyre::proto gyre::tls Boost::url OpenSSL::SSL)

gyre_library(http
  SOURCES authorization.cpp connection_budget.cpp connections.cpp http_connection.cpp listener.cpp message.cpp
          origin.cpp quota.cpp refusals.cpp request_parser.cpp router.cpp
          send_buffer.cpp socket.cpp trust.cpp
  PUBLIC gyre::runtime
  PRIVATE gyre::asio gyre::config OpenSSL::Crypto)

gyre_library(tls
  SOURCES certificates.cpp handshake_queue.cpp tls_context.cpp tls_socket.cpp
  PUBLIC gyre::http
  PRIVATE OpenSSL::SSL)
