gyre_library(api
  SOURCES bans.cpp batch.cpp body_reader.cpp call.cpp connections.cpp health.cpp info.cpp
          listings.cpp occupancy.cpp outcome.cpp publishing.cpp queries.cpp requests.cpp routes.cpp
  BATCHES 2
  PUBLIC gyre::config gyre::hub
  PRIVATE gyre::auth gyre::cluster gyre::events gyre::http gyre::session)
