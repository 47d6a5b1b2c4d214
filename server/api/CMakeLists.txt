gyre_library(api
  SOURCES batch.cpp call.cpp connections.cpp outcome.cpp publishing.cpp queries.cpp requests.cpp
          routes.cpp
  PUBLIC gyre::config gyre::runtime
  PRIVATE gyre::auth gyre_hub gyre::proto gyre_session OpenSSL::Crypto)
