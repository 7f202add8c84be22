#include "gui/desktop/tensor/slice_chooser.hpp"

#include <QBoxLayout>
#include <QComboBox>
#include <QScrollBar>
#include <QSpinBox>

namespace shardscope::desktop {

SliceChooser::SliceChooser()
{
    setFrameShape(QFrame::NoFrame);
    setFocusPolicy(Qt::NoFocus);
    setWidgetResizable(true);
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    connect(horizontalScrollBar(), &QScrollBar::rangeChanged, this, &SliceChooser::fit_height);
}

void SliceChooser::set_slice(const ValueSlice& slice)
{
    const bool same_shape = widget() != nullptr && slice.shape == slice_.shape;
    slice_ = slice;
    if (!same_shape) {
        build();
    }
    refresh();
}

void SliceChooser::build()
{
    auto* content = new QWidget;
    auto* row = new QHBoxLayout(content);
    row->setContentsMargins({});
    const auto add = [&](QWidget* field, const QString& name, const QString& tip) {
        field->setObjectName(name);
        field->setToolTip(tip);
        field->setAccessibleName(tip);
        row->addWidget(field);
    };
    const auto changed = [this] {
        refresh();
        emit chosen(slice_);
    };
    add(down_ = new QComboBox, "slice_rows", tr("The dimension that runs down"));
    add(across_ = new QComboBox, "slice_columns", tr("The dimension that runs across"));
    indices_.clear();
    for (std::size_t d = 0; d < slice_.shape.size(); ++d) {
        down_->addItem(tr("Rows: dim %1 (%2)").arg(d).arg(slice_.shape[d]));
        across_->addItem(tr("Columns: dim %1 (%2)").arg(d).arg(slice_.shape[d]));
        auto* index = new QDoubleSpinBox;
        index->setDecimals(0);
        index->setMaximum(double(slice_.shape[d] - 1));
        index->setKeyboardTracking(false);
        index->setPrefix(tr("dim %1 at ").arg(d));
        add(index, QString("slice_index_%1").arg(d),
            tr("Index in dimension %1, from 0 to %2").arg(d).arg(slice_.shape[d] - 1));
        connect(index, &QDoubleSpinBox::valueChanged, this, [this, d, changed](double value) {
            slice_.index[d] = static_cast<std::int64_t>(value);
            changed();
        });
        indices_.push_back(index);
    }
    across_->addItem(tr("One column (a line)"));
    connect(down_, &QComboBox::currentIndexChanged, this, [this, changed](int item) {
        slice_.set_down(item);
        changed();
    });
    connect(across_, &QComboBox::currentIndexChanged, this, [this, changed](int item) {
        slice_.set_across(item < std::ssize(slice_.shape) ? std::optional<std::size_t>(item) : std::nullopt);
        changed();
    });
    row->addStretch();
    setWidget(content);
    content->setAutoFillBackground(false);
    viewport()->setAutoFillBackground(false);
    fit_height();
}

void SliceChooser::refresh()
{
    const QSignalBlocker quiet_down(down_);
    const QSignalBlocker quiet_across(across_);
    down_->setCurrentIndex(static_cast<int>(slice_.down.value_or(0)));
    across_->setCurrentIndex(static_cast<int>(slice_.across.value_or(slice_.shape.size())));
    for (std::size_t d = 0; d < indices_.size(); ++d) {
        const QSignalBlocker quiet(indices_[d]);
        indices_[d]->setValue(double(slice_.index[d]));
        indices_[d]->setVisible(d != slice_.down && d != slice_.across && slice_.shape[d] > 1);
    }
}

void SliceChooser::fit_height()
{
    const QScrollBar* bar = horizontalScrollBar();
    setFixedHeight(down_->sizeHint().height() + 2 + (bar->maximum() > 0 ? bar->sizeHint().height() : 0));
}

} // namespace shardscope::desktop
