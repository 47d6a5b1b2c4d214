gyre_library(transport
  SOURCES frame_reader.cpp frames.cpp gate.cpp websocket.cpp websocket_client.cpp
          websocket_routes.cpp
  PUBLIC gyre::http gyre::session
  PRIVATE gyre::asio)
