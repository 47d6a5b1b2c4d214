gyre_library(writer
  SOURCES write_backlog.cpp packet.cpp writer.cpp
  PUBLIC gyre::queue)
