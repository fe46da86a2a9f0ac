shoal_layer(job SOURCES foreign.cpp hardware.cpp job.cpp protocol.cpp resources.cpp system.cpp USES shoal_base)
