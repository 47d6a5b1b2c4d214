gyre_library(api
  SOURCES bans.cpp batch.cpp call.cpp connections.cpp outcome.cpp publishing.cpp queries.cpp requests.cpp
          routes.cpp
  PUBLIC gyre::config gyre::hub
  PRIVATE gyre::auth gyre::http gyre::session OpenSSL::Crypto)
