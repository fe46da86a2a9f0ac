shoal_layer(datatype
  SOURCES array_constructors.cpp buffer.cpp builtins.cpp constructors.cpp datatype.cpp definition.cpp draft.cpp
          external32.cpp fold_kernels.cpp layout.cpp layout_builder.cpp op.cpp packing.cpp reducer.cpp
  USES shoal_base)
# The reduction loops rely on the vectoriser, and on its loops being unrolled into registers.
set_source_files_properties(fold_kernels.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
