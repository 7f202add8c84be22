#include "gui/desktop/base/plain_text.hpp"

#include <QFile>
#include <QPainter>

namespace shardscope::desktop {

QString to_qt(std::string_view text)
{
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

std::filesystem::path to_path(const QString& path)
{
    return QFile::encodeName(path).toStdString();
}

QString plain_tooltip(const QString& text)
{
    return text.isEmpty() ? text : "<p style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

QString plain_caption(const QString& text)
{
    constexpr qsizetype start = 20;
    constexpr qsizetype end = 55;
    QString caption = text.size() > start + end ? text.left(start) + "…" + text.right(end) : text;
    return caption.replace('&', "&&");
}

QLabel* plain_label(const QString& name, const QString& text)
{
    auto* label = new QLabel;
    label->setObjectName(name);
    label->setTextFormat(Qt::PlainText);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    label->setWordWrap(true);
    label->setMinimumWidth(1); // One long word must not widen the window.
    label->setText(text);
    return label;
}

void emphasize(QWidget* widget, double scale)
{
    QFont font = widget->font();
    font.setBold(true);
    font.setPointSizeF(font.pointSizeF() * scale);
    widget->setFont(font);
}

ElidedLabel::ElidedLabel(const QString& name)
{
    setObjectName(name);
    setTextFormat(Qt::PlainText);
}

void ElidedLabel::set_text(const QString& text)
{
    setText(text);
    setToolTip(plain_tooltip(text));
}

QSize ElidedLabel::minimumSizeHint() const
{
    return {0, fontMetrics().height()};
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/)
{
    // Measured text can be a fraction of a pixel wider than the size hint.
    const QString shown = fontMetrics().elidedText(text(), Qt::ElideMiddle, width() + 1);
    QPainter(this).drawText(rect(), Qt::AlignLeft | Qt::AlignVCenter, shown);
}

} // namespace shardscope::desktop
