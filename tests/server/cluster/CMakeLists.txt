gyre_test(cluster SOURCES cluster_test.cpp LIBRARIES gyre::cluster)
