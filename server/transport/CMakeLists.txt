gyre_library(transport
  SOURCES frame_reader.cpp frames.cpp gate.cpp websocket.cpp websocket_client.cpp
          websocket_routes.cpp
          emulation.cpp response_stream.cpp stream_client.cpp stream_framing.cpp stream_routes.cpp
  PUBLIC gyre::http gyre::session
  PRIVATE gyre::asio)
