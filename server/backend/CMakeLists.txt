gyre_library(backend
  SOURCES proxy.cpp proxy_registry.cpp proxy_response.cpp redacted_body.cpp semaphore.cpp
  PUBLIC gyre::auth gyre::hub
  PRIVATE gyre::net)
