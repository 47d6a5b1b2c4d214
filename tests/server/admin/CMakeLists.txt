gyre_test(admin SOURCES door_test.cpp LIBRARIES gyre::admin gyre::auth)
