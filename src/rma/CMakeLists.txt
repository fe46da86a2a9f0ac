shoal_layer(rma SOURCES access.cpp agent.cpp epochs.cpp heap.cpp latch.cpp order.cpp regions.cpp routes.cpp window.cpp
            USES shoal_comm)
