gyre_test(trace CONCURRENT SOURCES tracer_test.cpp LIBRARIES gyre::trace)
