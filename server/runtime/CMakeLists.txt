gyre_library(asio SOURCES asio.cpp PUBLIC Boost::headers Threads::Threads)
target_compile_definitions(gyre_asio PUBLIC
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_BEAST_SEPARATE_COMPILATION)

gyre_library(runtime
  SOURCES flush_pass.cpp loop.cpp random.cpp timer_wheel.cpp
  PUBLIC gyre::queue gyre::writer Boost::headers
  PRIVATE OpenSSL::Crypto)
