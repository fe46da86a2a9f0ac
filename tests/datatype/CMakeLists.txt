shoal_unit_test(datatype
  SOURCES builtin_ops_test.cpp constructors_test.cpp packing_test.cpp random_types_test.cpp reducer_test.cpp
          type_map.cpp
  USES shoal_datatype)
