gyre_library(net
  SOURCES certificates.cpp connection_budget.cpp handshake_queue.cpp listener.cpp quota.cpp
          resolver.cpp send_buffer.cpp socket.cpp tls_context.cpp tls_socket.cpp
  SEPARATE outbound_connection.cpp
  PUBLIC gyre::config gyre::runtime
  PRIVATE gyre::asio OpenSSL::SSL)
