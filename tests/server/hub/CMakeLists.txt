gyre_test(hub SOURCES fanout_test.cpp hub_test.cpp latest_test.cpp LIBRARIES gyre::engine gyre::hub)
