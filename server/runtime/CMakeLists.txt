gyre_library(runtime
  SOURCES random.cpp
  PUBLIC gyre::queue
  PRIVATE OpenSSL::Crypto)
