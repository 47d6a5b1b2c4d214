add_library(gyre_medium INTERFACE)
add_library(gyre::medium ALIAS gyre_medium)
target_include_directories(gyre_medium INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(gyre_medium INTERFACE gyre::queue)
