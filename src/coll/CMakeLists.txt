shoal_layer(coll SOURCES algorithms.cpp board.cpp collectives.cpp device.cpp device_buffers.cpp device_manifest.cpp
                         device_meeting.cpp device_plan.cpp exchange.cpp explain.cpp reduce.cpp roles.cpp
                         signature.cpp spread.cpp strict.cpp team.cpp
            USES shoal_p2p)
