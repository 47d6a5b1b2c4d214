gyre_library(proto
  SOURCES client_codec.cpp event_id.cpp filter.cpp fossil.cpp json_reader.cpp json_writer.cpp
          protobuf_wire.cpp server_codec.cpp server_sent_event.cpp
  BATCHES 2
  PUBLIC gyre::util)
target_include_directories(gyre_proto SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
