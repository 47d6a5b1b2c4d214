gyre_test(admin SOURCES auth_test.cpp LIBRARIES gyre::admin gyre::auth)
