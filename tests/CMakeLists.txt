find_package(Qt6 6.4 REQUIRED COMPONENTS Test)
find_package(rapidcheck REQUIRED)
set(CMAKE_AUTOMOC ON)

# Tests spend their time in the library; optimising them would only slow the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
compile_together(test_support)
target_link_libraries(test_support PUBLIC shardscope::core Qt6::Test)
set_property(SOURCE support/files.cpp PROPERTY COMPILE_DEFINITIONS SHARDSCOPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# One executable for the current folder, and one CTest test for each <suite>_test.cpp in it.
# add_test_program(NAME BATCHES [LIBRARY...]): see compile_together for BATCHES.
function(add_test_program name batches)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name} ${sources})
    compile_together(${name} ${batches})
    # CMake 3.25 does not run moc again for a file that is new to a target.
    file(REMOVE ${CMAKE_CURRENT_BINARY_DIR}/${name}_autogen/timestamp)
    target_link_libraries(${name} PRIVATE test_support ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
    foreach(source IN LISTS sources)
        if(source MATCHES "([a-z0-9_]+)_test\\.cpp$")
            add_test(NAME ${name}.${CMAKE_MATCH_1} COMMAND ${name} ${CMAKE_MATCH_1})
            set_tests_properties(${name}.${CMAKE_MATCH_1} PROPERTIES TIMEOUT 600
                                 ENVIRONMENT "QT_QPA_PLATFORM=offscreen;QTEST_DISABLE_STACK_DUMP=1")
        endif()
    endforeach()
endfunction()

add_subdirectory(core)
add_subdirectory(formats)
add_subdirectory(cli)
add_subdirectory(bench EXCLUDE_FROM_ALL)
add_subdirectory(examples)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
add_subdirectory(interop)
if(SHARDSCOPE_QT)
    add_subdirectory(desktop)
endif()
