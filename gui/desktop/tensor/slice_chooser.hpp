#pragma once

#include "core/inspect/values/value_slice.hpp"

#include <QScrollArea>

class QComboBox;
class QDoubleSpinBox;

namespace shardscope::desktop {

/// Chooses the dimensions that run down and across, and an index in each other. It scrolls if they are many.
class SliceChooser : public QScrollArea {
    Q_OBJECT

public:
    SliceChooser();

    void set_slice(const ValueSlice& slice);

signals:
    void chosen(const shardscope::ValueSlice& slice);

private:
    void build();
    void refresh();
    void fit_height();

    ValueSlice slice_;
    QComboBox* down_ = nullptr;
    QComboBox* across_ = nullptr;
    /// A QSpinBox would stop at 2^31.
    std::vector<QDoubleSpinBox*> indices_;
};

} // namespace shardscope::desktop
