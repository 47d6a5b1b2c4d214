gyre_test(medium CONCURRENT SOURCES medium_test.cpp LIBRARIES gyre::medium)
