gyre_library(backend
  SOURCES answers.cpp backend.cpp outline.cpp permits.cpp proxy.cpp
  PUBLIC gyre::auth gyre::hub
  PRIVATE gyre::net)
