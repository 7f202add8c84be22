find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.hpp)
add_library(shardscope_desktop STATIC ${sources})
add_library(shardscope::desktop ALIAS shardscope_desktop)
compile_together(shardscope_desktop)
set_target_properties(shardscope_desktop PROPERTIES AUTOMOC ON)
# CMake 3.25 does not run moc again for a file that is new to a target.
file(REMOVE ${CMAKE_CURRENT_BINARY_DIR}/shardscope_desktop_autogen/timestamp)
target_link_libraries(shardscope_desktop PUBLIC shardscope::core Qt6::Widgets)
# The window spends its time in Qt and in the core; optimising it further would only slow the build.
target_compile_options(shardscope_desktop PRIVATE $<$<CONFIG:Release>:-O1>)
qt_add_resources(shardscope_desktop icons PREFIX / BASE ${PROJECT_SOURCE_DIR}/resources
                 FILES ${PROJECT_SOURCE_DIR}/resources/shardscope.png)

add_executable(shardscope-gui ../app/desktop_main.cpp)
target_link_libraries(shardscope-gui PRIVATE shardscope::desktop)
target_compile_definitions(shardscope-gui PRIVATE SHARDSCOPE_VERSION="${PROJECT_VERSION}")
