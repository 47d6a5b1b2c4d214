gyre_test(transport CONCURRENT
  SOURCES deflate_test.cpp deflating_framing_test.cpp event_framing_test.cpp frame_reader_test.cpp
  LIBRARIES gyre::transport gyre::asio ZLIB::ZLIB)
# Lets the tests count the calls of zlib's deflate().
target_link_options(transport_test PRIVATE LINKER:--wrap=deflate)
