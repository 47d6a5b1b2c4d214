gyre_test(http_client CONCURRENT
  SOURCES client_test.cpp parser_window_test.cpp resolver_test.cpp url_test.cpp
  LIBRARIES gyre::http_client gyre::asio gyre::signing_key gyre::tls Boost::url OpenSSL::SSL)

gyre_test(drain SOURCES drain_test.cpp LIBRARIES gyre::http)
gyre_test(http_deadlines SOURCES deadlines_test.cpp LIBRARIES gyre::http)
gyre_test(socket SOURCES socket_test.cpp LIBRARIES gyre::http gyre::asio)
gyre_test(handshake_queue SOURCES handshake_queue_test.cpp LIBRARIES gyre::tls)
