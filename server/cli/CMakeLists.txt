gyre_library(cli
  SOURCES blocking_io.cpp continuity.cpp credentials.cpp health.cpp line_reader.cpp publish.cpp
          subscribe.cpp target.cpp websocket_link.cpp
  PUBLIC gyre::config
  PRIVATE gyre::asio gyre::auth gyre::config_loader gyre::http_client gyre::proto gyre::tls
          gyre::transport OpenSSL::SSL)
# The sources are small and their headers the same. The linter needs them apart.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_target_properties(gyre_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
