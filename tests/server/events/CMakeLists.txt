gyre_test(tally SOURCES tally_test.cpp LIBRARIES gyre::events)
