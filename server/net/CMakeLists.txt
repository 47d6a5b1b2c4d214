gyre_library(net
  SOURCES certificates.cpp connection_budget.cpp evicting_quota.cpp handshake_queue.cpp
          resolver.cpp send_buffer.cpp socket.cpp tcp_listener.cpp tls_context.cpp tls_session.cpp tls_socket.cpp
  SEPARATE outbound_connection.cpp
  PUBLIC gyre::config gyre::runtime
  PRIVATE gyre::asio OpenSSL::SSL)
