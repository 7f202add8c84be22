#pragma once

#include "gui/desktop/main_window.hpp"
#include "gui/desktop/tree/outline_view.hpp"
#include "tests/support/files.hpp"

#include <stdexcept>

namespace shardscope::test {

/// `model.0.w`, `model.1.w` and `optimizer/m`, each float32[6, 2] counting up from 0, and the value `step`.
SourcePtr small_source();

/// Lets background work end and its results arrive.
void settle();

/// A window on show, and the hands and eyes of a person using it.
class Driver {
public:
    Driver();

    /// Opens `source`, with each of our models under QAbstractItemModelTester.
    void open(const SourcePtr& source);

    /// The visible widget of that type and, if given, name. Throws if there is none. For "rules", it first
    /// presses Text.
    template <typename Widget>
    [[nodiscard]] Widget* find(const QString& name = {}) const
    {
        if (name == "rules") {
            show_rules_as_text();
        }
        QWidget* top = front();
        for (Widget* widget : top->findChildren<Widget*>(name)) {
            if (widget->isVisible()) {
                return widget;
            }
        }
        throw std::runtime_error("No visible widget '" + name.toStdString() + "'");
    }

    [[nodiscard]] desktop::OutlineView* tree() const { return find<desktop::OutlineView>(); }
    [[nodiscard]] QModelIndex row(const QString& name) const;
    /// "[x] name", "[-] name" or "[ ] name Placeholder" for each row, indented.
    [[nodiscard]] QStringList rows() const;
    [[nodiscard]] QString label(const QString& name) const;

    void click(const QString& button) const;
    void click_box(const QString& name) const;
    void click_row(const QString& name, Qt::KeyboardModifiers modifiers = {}) const;
    /// Right-clicks a row, and follows the menu through `entries`.
    void click_menu(const QString& name, const QStringList& entries) const;
    void type(const QString& field, const QString& text) const;
    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
    /// Answers the file dialog that is open.
    void choose(const std::filesystem::path& path) const;

    /// Saves a picture of what is in front, if SHARDSCOPE_SHOTS names a folder for it.
    void photograph(const QString& name) const;

    Scratch scratch;
    desktop::MainWindow window;

private:
    void show_rules_as_text() const;
    /// The dialog that is open, or else the window.
    [[nodiscard]] QWidget* front() const;
};

} // namespace shardscope::test
