shoal_layer(job
  SOURCES foreign.cpp hardware.cpp installation.cpp job.cpp pmi.cpp pmix.cpp protocol.cpp rendezvous.cpp resources.cpp
          system.cpp tcp.cpp
  USES shoal_base ${CMAKE_DL_LIBS})
