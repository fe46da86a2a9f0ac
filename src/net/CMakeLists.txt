shoal_layer(net SOURCES network.cpp sentry.cpp unix.cpp USES shoal_base shoal_job Threads::Threads)
