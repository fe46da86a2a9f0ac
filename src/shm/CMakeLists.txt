shoal_layer(shm SOURCES chunks.cpp host.cpp node.cpp ring.cpp tuning.cpp USES shoal_base shoal_job)
