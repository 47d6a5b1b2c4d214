gyre_test(hub SOURCES hub_test.cpp latest_test.cpp LIBRARIES gyre::engine gyre::hub)
