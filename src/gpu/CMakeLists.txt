shoal_layer(gpu
  SOURCES census.cpp context.cpp driver.cpp gate.cpp gpus.cpp kernel_image.cpp launches.cpp local.cpp locator.cpp
          packer.cpp promises.cpp relays.cpp sharing.cpp staging.cpp turns.cpp
  USES shoal_base shoal_datatype shoal_shm ${CMAKE_DL_LIBS})

# Machine code runs on later cards of the same generation. The driver compiles the PTX for any others.
set(SHOAL_GPU_ARCHITECTURES all CACHE STRING
  "Compute capabilities for the kernels, such as 80;90, the last also as PTX; all of the toolkit's; or empty for none")
find_program(SHOAL_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)

set(nvcc_version 0)
if(SHOAL_NVCC)
  execute_process(COMMAND ${SHOAL_NVCC} --version OUTPUT_VARIABLE banner)
  string(REGEX REPLACE ".*release ([0-9.]+).*" "\\1" nvcc_version "${banner}")
endif()

if(nvcc_version VERSION_LESS 12 OR NOT SHOAL_GPU_ARCHITECTURES)
  message(STATUS "Shoal: building without GPU kernels, which need nvcc 12 or later and SHOAL_GPU_ARCHITECTURES. "
                 "GPU buffers will work, by driver copies and host reductions.")
  return()
endif()

message(STATUS "Shoal: GPU kernels for ${SHOAL_GPU_ARCHITECTURES}, by nvcc ${nvcc_version}")
if(SHOAL_GPU_ARCHITECTURES STREQUAL "all")
  set(targets -arch=all-major -Wno-deprecated-gpu-targets --threads=0)
else()
  list(TRANSFORM SHOAL_GPU_ARCHITECTURES REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0" OUTPUT_VARIABLE targets)
  list(GET SHOAL_GPU_ARCHITECTURES -1 newest)
  list(APPEND targets -gencode=arch=compute_${newest},code=compute_${newest})
endif()

set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
add_custom_command(OUTPUT ${image}
  COMMAND ${SHOAL_NVCC} -std=c++20 -fatbin -Xfatbin=-compress-all -fmad=false ${targets}
          -I${PROJECT_SOURCE_DIR}/src -MD -MF ${image}.d -o ${image} ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu
  DEPENDS kernels.cu
  DEPFILE ${image}.d
  COMMENT "Compiling the GPU kernels"
  VERBATIM)
set_source_files_properties(kernel_image.cpp PROPERTIES
  OBJECT_DEPENDS ${image} COMPILE_DEFINITIONS SHOAL_KERNEL_IMAGE="${image}")
set_target_properties(shoal_gpu PROPERTIES SHOAL_HAS_KERNELS ON)
