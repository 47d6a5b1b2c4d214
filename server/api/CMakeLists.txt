gyre_library(api
  SOURCES bans.cpp batch.cpp call.cpp connections.cpp health.cpp occupancy.cpp outcome.cpp
          publishing.cpp queries.cpp requests.cpp routes.cpp surveys.cpp
  BATCHES 2
  PUBLIC gyre::config gyre::hub
  PRIVATE gyre::auth gyre::cluster gyre::events gyre::http gyre::session)
