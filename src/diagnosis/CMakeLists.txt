shoal_layer(diagnosis
  SOURCES calls.cpp hints.cpp journal.cpp observer.cpp proof.cpp report.cpp stall.cpp survey.cpp system.cpp
          wording.cpp
  USES shoal_shm shoal_datatype)
target_compile_definitions(shoal_diagnosis PUBLIC SHOAL_DIAGNOSIS=$<BOOL:${SHOAL_DIAGNOSIS}>)
