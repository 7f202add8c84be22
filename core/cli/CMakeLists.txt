find_package(CLI11 2.1 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(shardscope_cli STATIC ${sources})
add_library(shardscope::cli ALIAS shardscope_cli)
compile_together(shardscope_cli)
target_link_libraries(shardscope_cli PUBLIC shardscope::core PRIVATE CLI11::CLI11 OpenSSL::Crypto)
set_property(SOURCE cli.cpp PROPERTY COMPILE_DEFINITIONS SHARDSCOPE_VERSION="${PROJECT_VERSION}")

# A wheel must not need libmpi unless it is asked to.
if(NOT SKBUILD AND NOT DEFINED SHARDSCOPE_MPI)
    find_package(MPI QUIET COMPONENTS C)
endif()
option(SHARDSCOPE_MPI "Divide jobs among the processes of mpirun or srun" ${MPI_C_FOUND})
if(SHARDSCOPE_MPI)
    find_package(MPI REQUIRED COMPONENTS C)
    # Only one file sees MPI's headers.
    list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)
    set_source_files_properties(launch/mpi_team.cpp PROPERTIES COMPILE_OPTIONS "${mpi_includes}"
                                COMPILE_DEFINITIONS "SHARDSCOPE_MPI;OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX")
    target_link_libraries(shardscope_cli PRIVATE $<LINK_ONLY:MPI::MPI_C>)
endif()
