// Drives the window over one checkpoint, and prints the longest turn of its event loop for each step.
#include "gui/desktop/main_window.hpp"
#include "gui/desktop/overview/layer_map_view.hpp"
#include "gui/desktop/tree/outline_view.hpp"

#include <QAction>
#include <QApplication>
#include <QComboBox>
#include <QContextMenuEvent>
#include <QDialog>
#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QTabWidget>
#include <QTest>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <future>
#include <thread>

namespace {

using namespace shardscope;
using namespace shardscope::desktop;

double now_ms(clockid_t clock = CLOCK_MONOTONIC)
{
    timespec time{};
    clock_gettime(clock, &time);
    return (1e3 * static_cast<double>(time.tv_sec)) + (1e-6 * static_cast<double>(time.tv_nsec));
}

class Stalls {
public:
    void time(const std::function<void()>& turn)
    {
        const double wall = now_ms();
        const double cpu = now_ms(CLOCK_THREAD_CPUTIME_ID);
        turn();
        cpu_ms = std::max(cpu_ms, now_ms(CLOCK_THREAD_CPUTIME_ID) - cpu);
        wall_ms = std::max(wall_ms, now_ms() - wall);
    }

    /// Handles events until no work has run in the background for longer than any pause before a request.
    void time_until_idle()
    {
        constexpr double quiet_ms = 400;
        for (double busy_at = now_ms(); now_ms() - busy_at < quiet_ms;) {
            const auto finished = std::async(std::launch::async, finish_background_work);
            const double asked_at = now_ms();
            const double cpu = now_ms(CLOCK_THREAD_CPUTIME_ID);
            for (bool is_busy = true; is_busy;) {
                is_busy = finished.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready;
                time([] { QApplication::processEvents(); });
            }
            // Shorter work is done and delivered within the quiet time.
            if (now_ms() - asked_at > quiet_ms / 4 || now_ms(CLOCK_THREAD_CPUTIME_ID) - cpu > 10) {
                busy_at = now_ms();
            }
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    }

    double wall_ms = 0;
    double cpu_ms = 0;
};

void step(const QString& name, const std::function<void()>& act)
{
    Stalls stalls;
    stalls.time(act);
    stalls.time_until_idle();
    std::printf("| %s | %.0f ms | %.0f ms |\n", qPrintable(name), stalls.wall_ms, stalls.cpu_ms);
}

void visit_tabs(QTabWidget& tabs, const std::function<void(const QString&)>& use)
{
    for (int tab = tabs.count() - 1; tab >= 0; --tab) {
        const QString name = tabs.tabText(tab).remove(u'&');
        step(name + " tab", [&] { tabs.setCurrentIndex(tab); });
        use(name);
        if (auto* inner = tabs.widget(tab)->findChild<QTabWidget*>()) {
            visit_tabs(*inner, [](const QString&) {});
        }
    }
}

void use_folds(MainWindow& window, OutlineView& tree)
{
    auto& model = dynamic_cast<OutlineModel&>(*tree.model());
    NodeId row = root_node;
    while (row < model.document().outline().size() && model.folded().handle(row) != FoldedRows::Handle::Unfold) {
        ++row;
    }
    if (row == model.document().outline().size()) {
        return;
    }
    step("go to a folded row", [&] { tree.setCurrentIndex(model.index_of(row)); });
    step("open its menu", [&] {
        QContextMenuEvent event(QContextMenuEvent::Keyboard, {}, {});
        QApplication::sendEvent(tree.viewport(), &event);
    });
    for (QMenu* menu : tree.findChildren<QMenu*>()) {
        menu->close();
    }
    step("toggle a folded row", [&] { QTest::keyClick(&tree, Qt::Key_Space); });
    step("undo a folded row", [&] { window.findChild<QAction*>("undo")->trigger(); });
    step("unfold", [&] { model.press_handle(row); });
    step("fold", [&] { model.press_handle(row); });
}

void use_map(MainWindow& window)
{
    auto* map = window.findChild<LayerMapView*>();
    auto* stack = window.findChild<QComboBox*>("stack");
    auto* measure = window.findChild<QComboBox*>("measure");
    for (int i = measure->count() - 1; i >= 0; --i) {
        step("colour the map by " + measure->itemText(i), [&] { measure->setCurrentIndex(i); });
    }
    for (int i = std::min(stack->count(), 2) - 1; i >= 0; --i) {
        const QString where = ", in the map of " + stack->itemText(i);
        step("look" + where, [&] { stack->setCurrentIndex(i); });
        step("click a cell" + where,
             [&] { QTest::mouseClick(map, Qt::LeftButton, {}, map->part_rect(0).center().toPoint()); });
        step("choose every cell" + where, [&] { QTest::keyClick(map, Qt::Key_End, Qt::ShiftModifier); });
        step("toggle them" + where, [&] { QTest::keyClick(map, Qt::Key_Space); });
        step("undo" + where, [&] { window.findChild<QAction*>("undo")->trigger(); });
    }
}

void use_forms(MainWindow& window)
{
    for (QAction* action : window.findChildren<QAction*>()) {
        if (!action->objectName().startsWith("intent_")) {
            continue;
        }
        step("open the form " + action->text(), [&] { action->trigger(); });
        auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget());
        if (auto* name = dialog->findChild<QLineEdit*>("name")) {
            step("type a name in it", [&] { QTest::keyClick(name, Qt::Key_X); });
        }
        step("close it", [&] { dialog->reject(); });
    }
}

void use_document(MainWindow& window, OutlineView& tree)
{
    const auto trigger = [&](const char* action) { window.findChild<QAction*>(action)->trigger(); };
    const auto sort_by = [&](Column column) { emit tree.header()->sectionClicked(static_cast<int>(column)); };
    auto* filter = window.findChild<QLineEdit*>("filter");
    use_folds(window, tree);
    step("filter", [&] { filter->setText("w1"); });
    step("clear the filter", [&] { filter->clear(); });
    step("sort by size", [&] { sort_by(Column::Size); });
    step("go to the last row", [&] { QTest::keyClick(&tree, Qt::Key_End); });
    step("toggle a row", [&] { QTest::keyClick(&tree, Qt::Key_Space); });
    step("undo", [&] { trigger("undo"); });
    step("select all", [&] { QTest::keyClick(&tree, Qt::Key_A, Qt::ControlModifier); });
    step("toggle all", [&] { QTest::keyClick(&tree, Qt::Key_Space); });
    step("undo all", [&] { trigger("undo"); });
    step("go to the first row", [&] { QTest::keyClick(&tree, Qt::Key_Home); });
    step("scan", [&] { trigger("scan"); });
    step("sort by norm", [&] { sort_by(Column::Norm); });
    step("verify", [&] { trigger("verify_source"); });
    use_map(window);
    use_forms(window);
    step("go to a tensor",
         [&] { tree.reveal(dynamic_cast<OutlineModel&>(*tree.model()).document().outline().size() - 1); });
    visit_tabs(*window.findChild<QTabWidget*>(), [&](const QString& tab) {
        step("toggle, in the " + tab + " tab", [&] { QTest::keyClick(&tree, Qt::Key_Space); });
        step("undo, in the " + tab + " tab", [&] { trigger("undo"); });
    });
}

} // namespace

int main(int argc, char** argv)
{
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("shardscope");
    const QString file = QApplication::arguments().value(1);
    MainWindow window;
    window.resize(1280, 720);
    window.show();
    Stalls().time_until_idle();

    std::puts("| Step | Longest stall | Most CPU time in one stall |\n|---|---|---|");
    step("open", [&] { window.open(file); });
    auto* tree = window.findChild<OutlineView*>();
    if (tree == nullptr) {
        qCritical("usage: bench_stalls CHECKPOINT");
        return 2;
    }
    use_document(window, *tree);
    step("open again", [&] { window.open(file); });
    return 0;
}
