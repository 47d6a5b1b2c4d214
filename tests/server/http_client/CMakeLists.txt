gyre_test(http_client CONCURRENT
  SOURCES client_test.cpp resolver_test.cpp url_test.cpp
  LIBRARIES gyre::http_client gyre::asio gyre::signing_key gyre::tls Boost::url OpenSSL::SSL)
