shoal_layer(p2p SOURCES copy.cpp device.cpp device_copier.cpp device_stream.cpp directory.cpp engine.cpp
                        far_batches.cpp far_device.cpp far_links.cpp far_packets.cpp far_transfers.cpp helper.cpp pipe.cpp
                        progress.cpp recall.cpp receive.cpp send.cpp wait.cpp witness.cpp
            USES shoal_diagnosis shoal_shm shoal_datatype shoal_gpu)
