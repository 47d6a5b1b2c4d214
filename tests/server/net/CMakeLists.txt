gyre_test(net CONCURRENT
  SOURCES handshake_queue_test.cpp resolver_test.cpp socket_test.cpp tls_session_test.cpp
          tls_socket_test.cpp
  LIBRARIES gyre::asio gyre::net OpenSSL::SSL)
