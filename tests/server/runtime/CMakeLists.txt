gyre_test(runtime CONCURRENT
  SOURCES loop_test.cpp process_test.cpp timer_wheel_test.cpp
  LIBRARIES gyre::asio gyre::runtime)
