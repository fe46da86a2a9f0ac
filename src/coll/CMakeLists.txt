shoal_layer(coll SOURCES algorithms.cpp board.cpp collectives.cpp exchange.cpp reduce.cpp roles.cpp signature.cpp
                         spread.cpp team.cpp
            USES shoal_p2p)
