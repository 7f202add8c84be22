#include "tests/support/suite.hpp"

#include <QCoreApplication>

int main(int argc, char** argv)
{
    const QCoreApplication application(argc, argv);
    return shardscope::test::run_suites(argc, argv);
}
