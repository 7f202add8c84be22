#include "core/cli/cli.hpp"

int main(int argc, char** argv)
{
    return shardscope::cli::run_process(argc, argv);
}
