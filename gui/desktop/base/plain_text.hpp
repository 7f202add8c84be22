#pragma once

#include <QLabel>

#include <filesystem>
#include <string_view>

/// Qt guesses whether a label or a tooltip is markup. Names come from files, so nothing here lets it guess.
namespace shardscope::desktop {

QString to_qt(std::string_view text);
std::filesystem::path to_path(const QString& path);

QString plain_tooltip(const QString& text);

/// For a menu entry or a button, where `&` would mark a shortcut. The middle of a long text is left out.
QString plain_caption(const QString& text);

/// A label that wraps, and whose text can be selected.
QLabel* plain_label(const QString& name, const QString& text = {});

void emphasize(QWidget* widget, double scale = 1);

/// One line that gives up its middle when room is short, and has the whole text as its tooltip.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(const QString& name);
    void set_text(const QString& text);
    [[nodiscard]] QSize minimumSizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;
};

} // namespace shardscope::desktop
