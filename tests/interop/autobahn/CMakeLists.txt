add_executable(autobahn_echo echo.cpp)
target_link_libraries(autobahn_echo PRIVATE gyre::transport gyre::asio)
target_compile_options(autobahn_echo PRIVATE -O0)
