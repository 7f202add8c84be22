find_package(PkgConfig REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
pkg_check_modules(web_libraries REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71 zlib)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(shardscope_web STATIC ${sources})
add_library(shardscope::web ALIAS shardscope_web)
target_link_libraries(shardscope_web PUBLIC shardscope::cli PRIVATE PkgConfig::web_libraries OpenSSL::Crypto)

# The page is built in.
file(GLOB assets CONFIGURE_DEPENDS page/*.html page/*.css page/*.js ${PROJECT_SOURCE_DIR}/resources/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
foreach(asset IN LISTS assets)
    cmake_path(GET asset FILENAME name)
    file(READ ${asset} text)
    string(APPEND asset_rows "{\"${name}\", R\"asset(${text})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/assets.inc CONTENT "@asset_rows@" @ONLY)
set_property(SOURCE assets.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
