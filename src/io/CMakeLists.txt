shoal_layer(io SOURCES access.cpp collective.cpp file.cpp independent.cpp merge.cpp representation.cpp shared_state.cpp
                       storage.cpp stream.cpp view.cpp
            USES shoal_rma)
