find_package(benchmark CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_path(MOODYCAMEL_INCLUDE_DIR blockingconcurrentqueue.h
          PATH_SUFFIXES concurrentqueue concurrentqueue/moodycamel REQUIRED)

add_executable(queues_bench
  async_channel.cpp
  blocking_channel.cpp
  comparison.cpp
  earlier_writer.cpp
  mailbox.cpp
  main.cpp
  thread_group.cpp
  timed_waiters.cpp
  writer_queue.cpp)
# Apart, so that what the compiler inlines for one comparison does not depend on the others.
set_target_properties(queues_bench PROPERTIES UNITY_BUILD OFF)
target_include_directories(queues_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(queues_bench SYSTEM PRIVATE ${MOODYCAMEL_INCLUDE_DIR})
target_link_libraries(queues_bench PRIVATE
  gyre::queue gyre::writer benchmark::benchmark Boost::headers CLI11::CLI11 fmt::fmt TBB::tbb)
