shoal_layer(datatype
  SOURCES array_constructors.cpp buffer.cpp builtins.cpp constructors.cpp datatype.cpp definition.cpp draft.cpp
          external32.cpp fold_kernels.cpp layout.cpp layout_builder.cpp op.cpp packing.cpp reducer.cpp
          type_mark.cpp
  USES shoal_base)

# These two run only on a processor that best_instruction_set() has found to support them.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(shoal_datatype PRIVATE fold_avx2.cpp fold_avx512.cpp)
  set_source_files_properties(fold_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mf16c")
  set_source_files_properties(fold_avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512dq;-mavx512vl;-mf16c")
endif()
