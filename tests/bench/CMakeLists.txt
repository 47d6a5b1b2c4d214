gyre_test(load
  SOURCES ledger_test.cpp timing_test.cpp wire_test.cpp
  LIBRARIES gyre::load)
