gyre_test(util SOURCES networks_test.cpp LIBRARIES gyre::util)
