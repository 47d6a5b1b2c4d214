gyre_test(tally SOURCES tally_test.cpp LIBRARIES gyre::events)
gyre_test(reporter SOURCES reporter_test.cpp LIBRARIES gyre::events)
