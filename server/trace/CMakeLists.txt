gyre_library(trace
  SOURCES trace_buffer.cpp trace_json.cpp tracer.cpp
  PUBLIC gyre::runtime
  PRIVATE gyre::proto)
