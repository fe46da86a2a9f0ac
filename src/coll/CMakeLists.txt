shoal_layer(coll SOURCES board.cpp courier.cpp device.cpp device_buffers.cpp
                         device_manifest.cpp device_meeting.cpp device_plan.cpp exchange.cpp explain.cpp far.cpp
                         far_blocks.cpp far_device.cpp far_reduce.cpp placement.cpp reduce.cpp requests.cpp roles.cpp run.cpp
                         signature.cpp spread.cpp strict.cpp team.cpp tree.cpp
            USES shoal_p2p)
