shoal_unit_test(comm
  SOURCES attributes_test.cpp cluster_test.cpp collectives_test.cpp constructors_test.cpp harness.cpp local_objects_test.cpp
          messages_test.cpp topology_test.cpp
  USES shoal_comm shoal_simulator)
