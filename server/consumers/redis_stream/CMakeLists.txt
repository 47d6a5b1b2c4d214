gyre_library(redis_stream_source
  SOURCES key_connection.cpp redis_stream_source.cpp stream_reader.cpp
  PUBLIC gyre::consumer_core
  PRIVATE gyre::net gyre::redis_engine)
