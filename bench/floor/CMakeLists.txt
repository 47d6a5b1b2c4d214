gyre_program(gyre-floor
  SOURCES floor.cpp main.cpp messages.cpp
  PRIVATE gyre::load_wire OpenSSL::Crypto)
