gyre_library(transport
  SOURCES client_admission.cpp deflate.cpp deflating_framing.cpp frame_reader.cpp frame_scanner.cpp
          frames.cpp handshake.cpp websocket.cpp websocket_client.cpp websocket_routes.cpp
          emulation.cpp event_framing.cpp event_ids.cpp event_source_client.cpp
          event_source_request.cpp init_route.cpp monitor_stream.cpp origin_check.cpp
          response_stream.cpp stream_client.cpp stream_framing.cpp stream_routes.cpp
  BATCHES 2
  SEPARATE frame_parser.cpp
  PUBLIC gyre::http gyre::session
  PRIVATE gyre::asio gyre::cluster OpenSSL::Crypto ZLIB::ZLIB)
