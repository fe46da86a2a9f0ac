# Only their headers are used: the libraries are loaded when a job needs them.
find_path(UCX_INCLUDE_DIR ucp/api/ucp.h REQUIRED)
find_path(LIBFABRIC_INCLUDE_DIR rdma/fabric.h REQUIRED)

shoal_layer(net SOURCES library.cpp ofi.cpp sentry.cpp ucx.cpp unix.cpp
            USES shoal_base shoal_job Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(shoal_net SYSTEM PRIVATE ${UCX_INCLUDE_DIR} ${LIBFABRIC_INCLUDE_DIR})
