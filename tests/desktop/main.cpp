#include "gui/desktop/base/background.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"

#include <QApplication>

int main(int argc, char** argv)
{
    const shardscope::test::Scratch home;
    qputenv("XDG_CONFIG_HOME", (home / "config").c_str());
    qputenv("XDG_CACHE_HOME", (home / "cache").c_str());
    if (qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM")) {
        qputenv("QT_QPA_PLATFORM", "offscreen");
    }
    QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("shardscope");
    const int status = shardscope::test::run_suites(argc, argv);
    shardscope::desktop::finish_background_work();
    return status;
}
