add_executable(restore_on_create restore_on_create.cpp)
target_link_libraries(restore_on_create PRIVATE shardscope::core)
set_target_properties(restore_on_create PROPERTIES AUTOMOC OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
add_test(NAME examples.restore_on_create COMMAND restore_on_create ${CMAKE_CURRENT_BINARY_DIR}/saved)
set_tests_properties(examples.restore_on_create PROPERTIES PASS_REGULAR_EXPRESSION "^output 6 60, shadowed head\n$")

# tests/packages runs this one against the installed library.
add_executable(compare compare.cpp)
target_link_libraries(compare PRIVATE shardscope::core)
set_target_properties(compare PROPERTIES AUTOMOC OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
