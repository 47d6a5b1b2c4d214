gyre_library(postgres_outbox
  SOURCES connect_options.cpp connection.cpp connector.cpp listener.cpp outbox.cpp partition.cpp
          pool.cpp table.cpp
  PUBLIC gyre::consumer_core
  PRIVATE gyre::asio gyre::net OpenSSL::SSL PkgConfig::PQ)
