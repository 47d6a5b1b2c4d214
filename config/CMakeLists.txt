# Each library depends only on those above it.

# What an option is, how a value is assigned to it, and how problems are reported.
gyre_library(config_schema
  SOURCES schema/assign.cpp schema/file.cpp schema/lookalikes.cpp schema/options.cpp
          schema/report.cpp schema/rows.cpp schema/secrets.cpp schema/section_report.cpp
          schema/spelling.cpp schema/text.cpp schema/value.cpp
  BATCHES 2
  PUBLIC gyre::util
  PRIVATE Boost::headers)

# The sections, and the table of all their options.
gyre_library(config
  SOURCES sections/admin.cpp sections/channel.cpp sections/client.cpp sections/code_transform.cpp
          sections/engine.cpp sections/events.cpp sections/http_api.cpp sections/http_server.cpp
          sections/map.cpp sections/monitoring.cpp sections/nats.cpp sections/origin_pattern.cpp
          sections/process.cpp sections/proxy.cpp sections/rate_limit.cpp sections/redis.cpp
          sections/redis_address.cpp sections/rpc.cpp sections/tls.cpp sections/token.cpp
          sections/transports.cpp sections/consumers.cpp sections/postgres_dsn.cpp
          sections/shared_poll.cpp map_storage.cpp table.cpp
  BATCHES 2
  PUBLIC gyre::util
  PRIVATE gyre::config_schema Boost::url)

# Files, variables and flags, and the keys that only Centrifugo has. These see the table, but no
# section.
add_subdirectory(sources)

# Loading, checking, reloading and printing a whole configuration.
gyre_library(config_loader
  SOURCES loader/in_use.cpp loader/json_schema.cpp loader/load.cpp loader/print.cpp
          loader/reference.cpp loader/reload.cpp loader/validate.cpp
  PUBLIC gyre::config gyre::config_schema gyre::config_sources)
