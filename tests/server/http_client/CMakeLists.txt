gyre_test(http_client CONCURRENT
  SOURCES client_test.cpp large_reply_test.cpp request_test.cpp
  LIBRARIES gyre::http_client gyre::asio gyre::signing_key OpenSSL::SSL)
