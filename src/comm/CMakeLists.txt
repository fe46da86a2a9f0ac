shoal_layer(comm
  SOURCES attributes.cpp collectives.cpp communicator.cpp constructors.cpp dims.cpp ending.cpp error_codes.cpp
          error_handler.cpp founding.cpp group.cpp info.cpp messages.cpp process.cpp requests.cpp send_buffer.cpp
          streams.cpp strictness.cpp testimony.cpp topology.cpp
          partitioned.cpp session.cpp split_type.cpp
          bridge.cpp connections.cpp equality.cpp
  USES shoal_coll shoal_p2p shoal_shm shoal_job shoal_datatype)
