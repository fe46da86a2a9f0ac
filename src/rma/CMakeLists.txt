shoal_layer(rma SOURCES access.cpp agent.cpp courier.cpp epochs.cpp heap.cpp latch.cpp order.cpp regions.cpp
                        routes.cpp service.cpp window.cpp
            USES shoal_comm)
