add_subdirectory(queues)
