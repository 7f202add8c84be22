add_executable(bench_generate generate.cpp)
target_link_libraries(bench_generate PRIVATE shardscope::core)
target_compile_options(bench_generate PRIVATE -O2)
set_target_properties(bench_generate PROPERTIES AUTOMOC OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
