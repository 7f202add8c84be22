#include "core/formats/open.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"

#include <QApplication>
#include <QClipboard>
#include <QFile>

#include <filesystem>

namespace shardscope::test {
namespace {

class CopyPythonTest : public QObject {
    Q_OBJECT

private slots:
    /// The Python tests name a checkpoint of their own, and run what is written beside it.
    void the_selection_becomes_a_call()
    {
        Driver user;
        const QString given = qEnvironmentVariable("SHARDSCOPE_COPY_FROM");
        user.open(given.isEmpty() ? small_source() : open_checkpoint(given.toStdString()));
        user.press(Qt::Key_2, Qt::ControlModifier);
        user.click("copy_python");
        const QString code = QApplication::clipboard()->text();
        QVERIFY2(code.contains("state = shardscope.restore(") && code.contains("optimizer"), qPrintable(code));
        if (!given.isEmpty()) {
            QFile file(given + ".py");
            QVERIFY(file.open(QIODevice::WriteOnly) && file.write(code.toUtf8()) > 0);
        }
    }

    void a_job_becomes_a_call_that_writes()
    {
        Driver user;
        const QString given = qEnvironmentVariable("SHARDSCOPE_COPY_FROM");
        user.open(given.isEmpty() ? small_source() : open_checkpoint(given.toStdString()));
        user.click("intent_keep");
        user.click("keep_optimizer");
        user.click("overwrite");
        user.click("verify");
        user.click("browse_folder");
        user.choose(given.isEmpty() ? user.scratch.path() : std::filesystem::path(given.toStdString()).parent_path());
        user.type("name", "part");
        user.click("copy_job_python");
        const QString code = QApplication::clipboard()->text();
        QVERIFY2(code.endsWith(", overwrite=True, verify=True)\n"), qPrintable(code));
        if (!given.isEmpty()) {
            QFile file(given + ".job.py");
            QVERIFY(file.open(QIODevice::WriteOnly) && file.write(code.toUtf8()) > 0);
        }
    }
};

SHARDSCOPE_SUITE(CopyPythonTest)

} // namespace
} // namespace shardscope::test

#include "copy_python_test.moc"
