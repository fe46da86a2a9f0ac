add_library(shoal_simulator STATIC network.cpp simulator.cpp)
target_include_directories(shoal_simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(shoal_simulator PUBLIC shoal_shm GTest::gtest)

shoal_unit_test(messages SOURCES far_test.cpp matching_test.cpp messages_test.cpp USES shoal_simulator shoal_coll)
shoal_unit_test(tuning SOURCES tuning_test.cpp USES shoal_simulator PkgConfig::hwloc)
shoal_unit_test(collectives SOURCES collectives_test.cpp scenario.cpp USES shoal_simulator shoal_coll)
shoal_unit_test(malformed SOURCES malformed_test.cpp scenario.cpp USES shoal_simulator shoal_rma)
