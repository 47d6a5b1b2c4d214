gyre_library(proto
  SOURCES
    base64.cpp
    client_codec.cpp
    filter.cpp
    fossil.cpp
    json_reader.cpp
    json_writer.cpp
    protobuf_wire.cpp
    records.cpp
    server_codec.cpp
    utf8.cpp
  BATCHES 2)
target_include_directories(gyre_proto SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
