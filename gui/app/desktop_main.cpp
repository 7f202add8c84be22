#include "gui/desktop/main_window.hpp"

#include <QApplication>
#include <QCommandLineParser>

int main(int argc, char** argv)
{
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("shardscope");
    QApplication::setApplicationName("shardscope");
    QApplication::setApplicationVersion(SHARDSCOPE_VERSION);

    QCommandLineParser parser;
    parser.setApplicationDescription("Browse, partly restore and reshard model checkpoints.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addPositionalArgument("checkpoint", "The file, folder or address to open, or a plan file.", "[CHECKPOINT]");
    parser.process(application);
    const QStringList paths = parser.positionalArguments();
    if (paths.size() > 1) {
        parser.showHelp(2);
    }

    shardscope::desktop::MainWindow window;
    window.show();
    if (!paths.isEmpty()) {
        window.open(paths.front());
    }
    const int status = QApplication::exec();
    shardscope::desktop::give_up_waiting();
    shardscope::desktop::finish_background_work();
    return status;
}
