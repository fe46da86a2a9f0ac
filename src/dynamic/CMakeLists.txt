shoal_layer(dynamic SOURCES names.cpp port.cpp ports.cpp socket_link.cpp spawner.cpp USES shoal_comm)
