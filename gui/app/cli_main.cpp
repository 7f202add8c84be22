#include "core/cli/cli.hpp"
#include "gui/web/browser.hpp"

int main(int argc, char** argv)
{
    return shardscope::cli::run_process(argc, argv, shardscope::web::browser());
}
