gyre_test(hub SOURCES hub_test.cpp LIBRARIES gyre::engine gyre::hub)
