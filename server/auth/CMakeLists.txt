gyre_library(auth
  SOURCES bans.cpp capabilities.cpp channel_rules.cpp jose_object.cpp jwks_cache.cpp
          jwks_endpoint.cpp jwt.cpp key_set.cpp keys.cpp permissions.cpp server_filters.cpp
          token_settings.cpp token_verifier.cpp track_verifier.cpp
  PUBLIC gyre::config gyre::proto
  PRIVATE gyre::http_client gyre::runtime OpenSSL::Crypto)

gyre_library(ban_store
  SOURCES ban_file.cpp ban_store.cpp
  PUBLIC gyre::auth gyre::engine gyre::runtime
  PRIVATE gyre::sqlite_engine SQLite::SQLite3 ZLIB::ZLIB)
