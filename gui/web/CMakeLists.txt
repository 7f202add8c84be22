find_package(PkgConfig REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
pkg_check_modules(web_libraries REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71 zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(shardscope_web STATIC ${sources})
add_library(shardscope::web ALIAS shardscope_web)
compile_together(shardscope_web)
target_link_libraries(shardscope_web PUBLIC shardscope::cli PRIVATE PkgConfig::web_libraries OpenSSL::Crypto)

# The page is built in.
file(GLOB assets CONFIGURE_DEPENDS page/*.html page/*.css page/*.js ${PROJECT_SOURCE_DIR}/resources/*.svg)
embed_files(server/assets.cpp assets.inc FILENAME ${assets})
