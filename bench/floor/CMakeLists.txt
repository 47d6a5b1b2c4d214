add_executable(gyre-floor floor.cpp main.cpp messages.cpp)
target_link_libraries(gyre-floor PRIVATE gyre::load_wire OpenSSL::Crypto)
set_target_properties(gyre-floor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GYRE_OUTPUT_DIR})
