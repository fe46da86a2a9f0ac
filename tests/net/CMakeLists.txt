shoal_unit_test(transports SOURCES transports_test.cpp USES shoal_net)
