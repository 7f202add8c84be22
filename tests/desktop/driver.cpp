#include "tests/desktop/driver.hpp"

#include "core/formats/memory_source.hpp"

#include <QAbstractButton>
#include <QAbstractItemModelTester>
#include <QApplication>
#include <QContextMenuEvent>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QTest>

#include <algorithm>
#include <array>

namespace shardscope::test {
namespace {

void list_rows(const QAbstractItemModel& model, const QModelIndex& parent, const QString& indent, QStringList& lines)
{
    for (int row = 0; row < model.rowCount(parent); ++row) {
        const QModelIndex index = model.index(row, 0, parent);
        const QString box = QStringList{"[ ] ", "[-] ", "[x] "}.value(index.data(Qt::CheckStateRole).toInt());
        const QString status = index.data(desktop::OutlineModel::status_role).toString();
        lines << indent + box + index.data().toString() + (status.isEmpty() ? "" : " " + status);
        list_rows(model, index, indent + "  ", lines);
    }
}

} // namespace

SourcePtr small_source()
{
    static constexpr std::array<float, 12> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    CheckpointBuilder builder;
    for (const char* path : {"model.0.w", "model.1.w", "optimizer/m"}) {
        builder.tensor(path, {DType::Float32, {6, 2}}, std::as_bytes(std::span(numbers)));
    }
    return builder.value("step", std::int64_t{7}).build();
}

void settle()
{
    // A result can start more work: opening starts a plan, and so does a loaded recipe.
    for (int round = 0; round < 4; ++round) {
        desktop::finish_background_work();
        QTest::qWait(1);
    }
}

Driver::Driver()
{
    window.show();
    window.activateWindow(); // There may be no window manager to do it.
    if (!QTest::qWaitForWindowActive(&window)) {
        throw std::runtime_error("The window did not become active");
    }
}

void Driver::open(const SourcePtr& source)
{
    window.open("test", [source] { return source; });
    settle();
    for (auto* model : window.findChildren<QAbstractItemModel*>()) {
        // Not Qt's own: that of a QListWidget crashes the tester as it goes.
        if (QByteArray(model->metaObject()->className()).startsWith("shardscope")) {
            new QAbstractItemModelTester(model, model);
        }
    }
}

QWidget* Driver::front() const
{
    QWidget* dialog = QApplication::activeModalWidget();
    return dialog != nullptr ? dialog : window.centralWidget();
}

QModelIndex Driver::row(const QString& name) const
{
    const QAbstractItemModel* model = tree()->model();
    return model->match(model->index(0, 0), Qt::DisplayRole, name, 1, Qt::MatchExactly | Qt::MatchRecursive).value(0);
}

QStringList Driver::rows() const
{
    QStringList lines;
    list_rows(*tree()->model(), {}, {}, lines);
    return lines;
}

QString Driver::label(const QString& name) const
{
    return find<QLabel>(name)->text();
}

void Driver::click(const QString& button) const
{
    auto* widget = find<QAbstractButton>(button);
    QTest::mouseClick(widget, Qt::LeftButton, {}, {8, widget->height() / 2});
    settle();
}

void Driver::click_box(const QString& name) const
{
    QTest::mouseClick(tree()->viewport(), Qt::LeftButton, {}, tree()->box_center(row(name)));
    settle();
}

void Driver::click_row(const QString& name, Qt::KeyboardModifiers modifiers) const
{
    QTest::mouseClick(tree()->viewport(), Qt::LeftButton, modifiers, tree()->visualRect(row(name)).center());
}

void Driver::click_menu(const QString& name, const QStringList& entries) const
{
    tree()->scrollTo(row(name));
    const QPoint where = tree()->box_center(row(name)) + QPoint(20, 0);
    QTest::mouseClick(tree()->viewport(), Qt::RightButton, {}, where);
    QContextMenuEvent right_click(QContextMenuEvent::Mouse, where, tree()->viewport()->mapToGlobal(where));
    QApplication::sendEvent(tree()->viewport(), &right_click);
    auto* menu = find<QMenu>();
    QList<QAction*> actions = menu->actions();
    QAction* chosen = nullptr;
    for (const QString& entry : entries) {
        const auto found =
            std::find_if(actions.begin(), actions.end(), [&](QAction* each) { return each->text() == entry; });
        if (found == actions.end()) {
            throw std::runtime_error("No menu entry '" + entry.toStdString() + "'");
        }
        chosen = *found;
        actions = chosen->menu() != nullptr ? chosen->menu()->actions() : QList<QAction*>();
    }
    menu->close();
    chosen->trigger();
    settle();
}

void Driver::show_rules_as_text() const
{
    if (!find<QAbstractButton>("rules_as_text")->isChecked()) {
        click("rules_as_text");
    }
}

void Driver::type(const QString& field, const QString& text) const
{
    auto* edit = find<QLineEdit>(field);
    edit->selectAll();
    QTest::keyClicks(edit, text);
    settle();
}

void Driver::press(Qt::Key key, Qt::KeyboardModifiers modifiers)
{
    // With no window manager, nothing gives the focus back after a dialog.
    window.activateWindow();
    QVERIFY(QTest::qWaitForWindowActive(&window));
    QTest::keyClick(window.windowHandle(), key, modifiers);
    settle();
}

void Driver::photograph(const QString& name) const
{
    if (const QString folder = qEnvironmentVariable("SHARDSCOPE_SHOTS"); !folder.isEmpty()) {
        QTest::qWait(200);
        QVERIFY(front()->window()->grab().save(folder + '/' + name + ".png"));
    }
}

void Driver::choose(const std::filesystem::path& path) const
{
    auto* name = find<QLineEdit>("fileNameEdit");
    name->setText(path.c_str());
    QTest::keyClick(name, Qt::Key_Return);
    settle();
}

} // namespace shardscope::test
