add_library(gyre_queue INTERFACE)
add_library(gyre::queue ALIAS gyre_queue)
target_include_directories(gyre_queue INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(gyre_queue INTERFACE Threads::Threads)
