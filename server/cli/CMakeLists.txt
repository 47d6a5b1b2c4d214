gyre_library(cli
  SOURCES blocking_io.cpp continuity.cpp credentials.cpp health.cpp line_reader.cpp publish.cpp
          subscribe.cpp target.cpp websocket_link.cpp
  PUBLIC gyre::config
  PRIVATE gyre::asio gyre::auth gyre::config_loader gyre::http_client gyre::proto gyre::tls
          gyre::transport OpenSSL::SSL)
