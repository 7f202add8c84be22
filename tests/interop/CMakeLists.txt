add_executable(save_raw_tensors save_raw_tensors.cpp)
target_link_libraries(save_raw_tensors PRIVATE shardscope::core)
set_target_properties(save_raw_tensors PROPERTIES AUTOMOC OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
