find_package(CLI11 2.1 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(shardscope_cli STATIC ${sources})
add_library(shardscope::cli ALIAS shardscope_cli)
target_link_libraries(shardscope_cli PUBLIC shardscope::core PRIVATE CLI11::CLI11 OpenSSL::Crypto)
set_property(SOURCE cli.cpp PROPERTY COMPILE_DEFINITIONS SHARDSCOPE_VERSION="${PROJECT_VERSION}")
