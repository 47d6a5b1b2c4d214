gyre_test(hub SOURCES fanout_test.cpp hub_test.cpp conflater_test.cpp LIBRARIES gyre::engine gyre::hub)
