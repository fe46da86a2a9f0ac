shoal_layer(p2p SOURCES engine.cpp pipe.cpp progress.cpp receive.cpp send.cpp wait.cpp
            USES shoal_shm shoal_datatype)
