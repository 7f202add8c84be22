# A project that knows shardscope only as installed.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

find_package(shardscope 0.1 REQUIRED)
add_executable(outside compare.cpp)
target_link_libraries(outside PRIVATE shardscope::core)
