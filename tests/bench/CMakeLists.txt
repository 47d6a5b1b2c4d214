gyre_test(load
  SOURCES delivery_checker_test.cpp timing_test.cpp wire_test.cpp
  LIBRARIES gyre::load)
