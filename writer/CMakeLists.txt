gyre_library(writer
  SOURCES packet.cpp writer.cpp
  PUBLIC gyre::queue)
