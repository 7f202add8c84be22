find_package(HDF5 REQUIRED COMPONENTS C)
add_test_program(core_tests rapidcheck HDF5::HDF5)
