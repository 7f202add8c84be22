# `cpack --config build/release/CPackConfig.cmake` leaves these in build/release/packages.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME shardscope-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The shardscope developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_CLI_PACKAGE_NAME shardscope)
set(CPACK_DEBIAN_CLI_DESCRIPTION "The command line, with its manual and shell completion.")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libshardscope-dev)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The static C++20 library, with its headers and CMake package.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SHLIBDEPS OFF)
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS pkg-config libhdf5-dev libfmt-dev libxxhash-dev libre2-dev
            libcurl4-openssl-dev libssl-dev libpugixml-dev
       libisal-dev libzstd-dev libsnappy-dev libyaml-cpp-dev zlib1g-dev)

set(CPACK_DEBIAN_WINDOW_PACKAGE_NAME shardscope-gui)
set(CPACK_DEBIAN_WINDOW_DESCRIPTION "The desktop window.")
# Qt loads its platform plugins at run time, where dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_WINDOW_PACKAGE_DEPENDS "shardscope (= ${PROJECT_VERSION}), qt6-qpa-plugins, hicolor-icon-theme")
set(CPACK_DEBIAN_WINDOW_PACKAGE_RECOMMENDS "qt6-wayland, fonts-dejavu-core")

include(CPack)
