# What `cmake --install` installs, in three components that CPack turns into one .deb each.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(share ${CMAKE_INSTALL_DATADIR})

# The command line, which prints its own manual and completion.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME cli)
add_custom_command(
    OUTPUT shardscope.1.gz shardscope.bash _shardscope shardscope.fish
    COMMAND $<TARGET_FILE:shardscope> --man > shardscope.1
    COMMAND gzip -9nf shardscope.1
    COMMAND $<TARGET_FILE:shardscope> --completion bash > shardscope.bash
    COMMAND $<TARGET_FILE:shardscope> --completion zsh > _shardscope
    COMMAND $<TARGET_FILE:shardscope> --completion fish > shardscope.fish
    DEPENDS shardscope
    COMMENT "Generating the man page and shell completion")
add_custom_target(manual ALL DEPENDS shardscope.1.gz)
set(generated ${CMAKE_CURRENT_BINARY_DIR})
install(TARGETS shardscope)
install(FILES ${generated}/shardscope.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/shardscope.bash DESTINATION ${share}/bash-completion/completions RENAME shardscope)
install(FILES ${generated}/shardscope.fish DESTINATION ${share}/fish/vendor_completions.d)
# Debian's zsh looks in vendor-completions under /usr, and in site-functions only under /usr/local.
install(CODE "
    set(folder site-functions)
    if(CMAKE_INSTALL_PREFIX MATCHES \"/usr$\" AND EXISTS /etc/debian_version)
        set(folder vendor-completions)
    endif()
    file(INSTALL \"${generated}/_shardscope\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${share}/zsh/\${folder}\")")
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

# The library. Its public headers use only the standard library, so an installed copy needs the others only to link.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
get_target_property(libraries shardscope_core INTERFACE_LINK_LIBRARIES)
list(TRANSFORM libraries REPLACE "(.+)" "$<BUILD_INTERFACE:\\1>")
set_target_properties(shardscope_core PROPERTIES EXPORT_NAME core INTERFACE_LINK_LIBRARIES "${libraries}")
target_compile_features(shardscope_core INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
set(header_folder ${CMAKE_INSTALL_INCLUDEDIR}/shardscope)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardscope)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS public-headers.txt)
file(STRINGS public-headers.txt headers REGEX "^[^#]")
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/)
target_sources(shardscope_core PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR} FILES ${headers})
install(TARGETS shardscope_core EXPORT shardscope-targets FILE_SET HEADERS DESTINATION ${header_folder}
        INCLUDES DESTINATION ${header_folder})
install(EXPORT shardscope-targets NAMESPACE shardscope:: DESTINATION ${config_folder})
write_basic_package_version_file(shardscope-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES shardscope-config.cmake ${generated}/shardscope-config-version.cmake DESTINATION ${config_folder})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${share}/doc/libshardscope-dev RENAME copyright)

if(SHARDSCOPE_QT)
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME window)
    set(resources ${PROJECT_SOURCE_DIR}/resources)
    install(TARGETS shardscope-gui)
    install(FILES ${resources}/shardscope-gui.desktop DESTINATION ${share}/applications)
    install(FILES ${resources}/shardscope.png DESTINATION ${share}/icons/hicolor/256x256/apps)
    install(FILES ${resources}/shardscope.svg DESTINATION ${share}/icons/hicolor/scalable/apps)
    install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${share}/doc/shardscope-gui RENAME copyright)
endif()

include(packages.cmake)
