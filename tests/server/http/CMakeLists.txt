gyre_test(drain SOURCES drain_test.cpp LIBRARIES gyre::http)
gyre_test(http SOURCES deadlines_test.cpp parser_window_test.cpp LIBRARIES gyre::asio gyre::http)
