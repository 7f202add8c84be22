#pragma once

#include "core/view/overview/shade.hpp"

#include <QWidget>

#include <vector>

namespace shardscope::desktop {

/// Swatches with their labels, on as many lines as they need, under a bar of their shares if they have any.
class LegendView : public QWidget {
    Q_OBJECT

public:
    LegendView(const QString& name, const QString& accessible_name);

    void show_swatches(std::vector<Swatch> swatches, std::vector<double> fractions = {});

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    void arrange();

    std::vector<Swatch> swatches_;
    std::vector<double> fractions_;
    std::vector<QRect> places_;
};

} // namespace shardscope::desktop
