#pragma once

#include "core/inspect/values/value_histogram.hpp"
#include "gui/desktop/tensor/value_pane.hpp"

class QCheckBox;

namespace shardscope::desktop {

/// How the values of the whole tensor are spread.
class HistogramPane : public ValuePane {
    Q_OBJECT

public:
    HistogramPane();

    [[nodiscard]] QString hint() const override;
    /// The exact bins wait for the range that these give.
    void set_statistics(const Statistics& statistics);
    void set_damaged();

protected:
    void forget(bool same_leaf) override;
    void load() override;
    void draw(QPainter& painter) const override;
    [[nodiscard]] QString part_shown() const override;
    [[nodiscard]] QString exactness() const override;

    void mouseMoveEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    [[nodiscard]] const HistogramBins& bins() const;
    [[nodiscard]] QRectF area() const;
    void point_at(int bin);

    QCheckBox* log_counts_;
    QCheckBox* log_values_;
    std::optional<Statistics> statistics_;
    bool damaged_ = false;
    std::optional<ValueHistogram> histogram_;
    int pointed_ = -1;
};

} // namespace shardscope::desktop
