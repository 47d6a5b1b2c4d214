gyre_test(http
  SOURCES deadlines_test.cpp drain_test.cpp parser_window_test.cpp
  LIBRARIES gyre::asio gyre::http gyre::http_client)
