gyre_library(poll
  SOURCES answer_reader.cpp direct_publish.cpp poll_metrics.cpp poll_subscription.cpp
          polled_channel.cpp polled_keys.cpp poller.cpp shared_polls.cpp tracked_channel.cpp
          tracker_index.cpp tracker_set.cpp
  BATCHES 2
  PUBLIC gyre::client)
