add_test_program(cli_tests 1 shardscope::cli)

# Signals and limits belong to a process, so a few tests run the real program.
add_dependencies(cli_tests shardscope)
set_property(SOURCE harness.cpp PROPERTY COMPILE_DEFINITIONS SHARDSCOPE_PROGRAM="$<TARGET_FILE:shardscope>")
set_property(SOURCE mpi_test.cpp PROPERTY COMPILE_DEFINITIONS SHARDSCOPE_HAS_MPI=$<BOOL:${SHARDSCOPE_MPI}>)
if(SHARDSCOPE_SANITIZE)
    set_property(SOURCE limits_test.cpp PROPERTY COMPILE_DEFINITIONS SHARDSCOPE_IS_SANITIZED)
endif()
