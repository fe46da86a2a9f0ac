shoal_layer(shm SOURCES chunks.cpp host.cpp node.cpp ring.cpp tuning.cpp USES shoal_base shoal_job shoal_net)
# For this layer and all above it. GCC would read neighbouring fields with one wide load, which cannot be
# served from the narrow stores just made, and so waits for every earlier store, those to peers' lines too.
target_compile_options(shoal_shm PUBLIC -fno-tree-slp-vectorize)
