gyre_library(signing_key
  SOURCES ${PROJECT_SOURCE_DIR}/tests/support/signing_key.cpp
  PUBLIC OpenSSL::Crypto
  PRIVATE gyre::proto)

gyre_test(permissions
  SOURCES capabilities_test.cpp channel_rules_test.cpp permissions_test.cpp
  LIBRARIES gyre::auth)
gyre_test(tokens SOURCES claims_test.cpp signature_test.cpp LIBRARIES gyre::auth gyre::signing_key)
gyre_test(jwks CONCURRENT SOURCES jwks_test.cpp LIBRARIES gyre::auth gyre::signing_key)
gyre_test(bans SOURCES bans_test.cpp LIBRARIES gyre::auth gyre::runtime)
gyre_test(ban_file CONCURRENT SOURCES ban_file_test.cpp LIBRARIES gyre::ban_store)
