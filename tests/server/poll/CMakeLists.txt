gyre_test(shared_poll
  SOURCES answer_reader_test.cpp polled_keys_test.cpp track_verifier_test.cpp tracker_index_test.cpp
  LIBRARIES gyre::poll)
