gyre_test(net SOURCES handshake_queue_test.cpp socket_test.cpp LIBRARIES gyre::asio gyre::tls)
