gyre_test(events SOURCES occupancy_counts_test.cpp reporter_test.cpp LIBRARIES gyre::events)
