add_executable(shardscope cli_main.cpp)
target_link_libraries(shardscope PRIVATE shardscope::web)
