gyre_library(net
  SOURCES connection_budget.cpp listener.cpp quota.cpp send_buffer.cpp socket.cpp
  PUBLIC gyre::runtime
  PRIVATE gyre::asio gyre::http)

gyre_library(tls
  SOURCES certificates.cpp handshake_queue.cpp tls_context.cpp tls_socket.cpp
  PUBLIC gyre::http
  PRIVATE OpenSSL::SSL)
