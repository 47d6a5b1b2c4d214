# Without GYRE_COVERAGE it is only there for the linter to find.
add_library(gyre_counted_exit OBJECT EXCLUDE_FROM_ALL counted_exit.cpp)

if(GYRE_COVERAGE)
  target_sources(gyre PRIVATE $<TARGET_OBJECTS:gyre_counted_exit>)
  target_link_options(gyre PRIVATE LINKER:--wrap=_Exit)
endif()
