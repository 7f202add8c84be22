#include "core/formats/open.hpp"
#include "tests/desktop/driver.hpp"
#include "tests/support/suite.hpp"

#include <QApplication>
#include <QClipboard>
#include <QFile>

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
};

SHARDSCOPE_SUITE(CopyPythonTest)

} // namespace
} // namespace shardscope::test

#include "copy_python_test.moc"
