#include "gui/desktop/base/theme.hpp"

#include "core/view/plan/rank_bins.hpp"

#include <QApplication>

#include <array>

namespace shardscope::desktop {
namespace {

bool is_dark(const QPalette& palette)
{
    return palette.color(QPalette::Base).lightness() < palette.color(QPalette::Text).lightness();
}

QPalette dark_palette()
{
    const QColor text(0xe6e8eb);
    QPalette palette(QColor(0x3a3e45), QColor(0x2b2e33));
    palette.setColor(QPalette::Base, QColor(0x1e2024));
    palette.setColor(QPalette::AlternateBase, QColor(0x25282d));
    palette.setColor(QPalette::Highlight, QColor(0x2f74c0));
    palette.setColor(QPalette::HighlightedText, Qt::white);
    palette.setColor(QPalette::PlaceholderText, QColor(0x8b919a));
    for (const auto role : {QPalette::Text, QPalette::WindowText, QPalette::ButtonText}) {
        palette.setColor(role, text);
        palette.setColor(QPalette::Disabled, role, QColor(0x7d838c));
    }
    return palette;
}

} // namespace

QColor dimmed_color(const QPalette& palette)
{
    return {is_dark(palette) ? 0x979da6U : 0x70757dU};
}

QColor alert_color(const QPalette& palette)
{
    return {is_dark(palette) ? 0xff8a80U : 0xb3261eU};
}

QColor success_color(const QPalette& palette)
{
    return {is_dark(palette) ? 0x7bd88fU : 0x1a7332U};
}

QColor chart_color(const QPalette& palette)
{
    return {is_dark(palette) ? 0x6cb2ffU : 0x1f62b0U};
}

QColor rank_color(const QPalette& palette, int rank, int ranks)
{
    const auto [hue, is_darker] = rank_tint(rank, ranks);
    return is_dark(palette) ? QColor::fromHsl(hue, 105, is_darker ? 58 : 82)
                            : QColor::fromHsl(hue, 175, is_darker ? 172 : 204);
}

QColor color_of(const QPalette& palette, Shade shade)
{
    return {is_dark(palette) ? shade.dark : shade.light};
}

QColor with_alpha(QColor color, int alpha)
{
    color.setAlpha(alpha);
    return color;
}

void use_dark_palette(bool dark)
{
    static const QPalette desktop = QApplication::palette();
    QApplication::setPalette(dark ? dark_palette() : desktop);
}

} // namespace shardscope::desktop
