find_package(HDF5 REQUIRED COMPONENTS C)
add_test_program(core_tests 3 rapidcheck HDF5::HDF5)

# The manual's examples, for manual_test.cpp.
foreach(page architecture loader-state)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/${page}.md)
    file(READ ${PROJECT_SOURCE_DIR}/docs/${page}.md text)
    string(REGEX MATCH "```cpp\n([^`]+)```" block "${text}")
    file(CONFIGURE OUTPUT manual/${page}.inc CONTENT "@CMAKE_MATCH_1@" @ONLY)
endforeach()
set_property(SOURCE manual_test.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/manual)
