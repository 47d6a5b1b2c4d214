gyre_test(api SOURCES engine_test.cpp LIBRARIES gyre::api gyre::cluster)
