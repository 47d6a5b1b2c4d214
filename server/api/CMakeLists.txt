include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

gyre_library(api
  SOURCES bans.cpp call.cpp client_control.cpp history.cpp info.cpp listings.cpp occupancy.cpp
          map_reads.cpp map_writes.cpp
          presence.cpp publishing.cpp batch.cpp health.cpp methods.cpp openapi.cpp
          request_reader.cpp responses.cpp routes.cpp shared_poll.cpp trace_stream.cpp
  BATCHES 2
  PUBLIC gyre::config gyre::hub
  PRIVATE gyre::auth gyre::client gyre::cluster gyre::config_schema gyre::config_sources
          gyre::events gyre::http gyre::poll gyre::transport)
gyre_embed(gyre_api DIRECTORY openapi HEADER server/api/openapi.hpp
           FUNCTION gyre::api::openapi_files)
