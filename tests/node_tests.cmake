# Each JavaScript test file is a CTest test, named like e2e/history, that runs this build's server.

file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
     chaos/*.test.js e2e/*.test.js soak/*.test.js)
list(TRANSFORM files REPLACE "\\.test\\.js$" "" OUTPUT_VARIABLE names)

# The sanitizers are for the server. These files test the tools and the pages.
if(GYRE_SANITIZE)
  list(FILTER names EXCLUDE REGEX "^(chaos|soak)/|^e2e/(bench|browser|docs_links$|load_generator$|monitoring$)")
endif()

set(flags --test --test-reporter=spec)
set(labels "")
if(GYRE_SANITIZE STREQUAL "thread")
  list(APPEND flags "--test-name-pattern=4 threads")
  set(labels concurrent)
endif()

# These start first, so that the run does not end with one of them alone.
set(longest e2e/browser e2e/browser_admin e2e/browser_admin_tabs e2e/browser_event_source
            e2e/browser_origins e2e/browser_stream_example e2e/browser_transports
            e2e/consumer_kafka e2e/consumer_redis_stream
            e2e/emulation e2e/events e2e/events_cluster e2e/fanout e2e/large_messages
            e2e/load_generator e2e/redis_broadcast e2e/redis_epochs e2e/redis_outages e2e/shell
            e2e/outbox e2e/outbox_faults e2e/writer)

foreach(name IN LISTS names)
  add_test(NAME ${name} COMMAND node ${flags} tests/${name}.test.js
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT GYRE_BIN=$<TARGET_FILE:gyre> LABELS "${labels}" TIMEOUT 900)
  if(name IN_LIST longest)
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endforeach()
