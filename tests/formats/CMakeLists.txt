find_package(HDF5 REQUIRED COMPONENTS C)
add_test_program(format_tests 2 HDF5::HDF5 PkgConfig::codecs)
