gyre_library(api
  SOURCES bans.cpp call.cpp client_control.cpp history.cpp info.cpp listings.cpp occupancy.cpp
          presence.cpp publishing.cpp batch.cpp health.cpp methods.cpp request_reader.cpp
          responses.cpp routes.cpp trace_stream.cpp
  BATCHES 2
  PUBLIC gyre::config gyre::hub
  PRIVATE gyre::auth gyre::client gyre::cluster gyre::events gyre::http gyre::transport)
