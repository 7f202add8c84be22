#pragma once

#include "core/inspect/values/value_slice.hpp"
#include "gui/desktop/base/stoppable_request.hpp"

#include <QWidget>

#include <array>

class QButtonGroup;
class QLabel;
class QStackedLayout;

namespace shardscope::desktop {

class ElidedLabel;
class HistogramPane;
class SliceChooser;
class ValueExporter;
class ValuePane;

/// The values of one leaf, as a picture, a table or a histogram. It reads off the GUI thread, and only while shown.
class ValuesView : public QWidget {
    Q_OBJECT

public:
    explicit ValuesView(QWidget* parent = nullptr);
    ~ValuesView() override;

    /// `leaf` is a position in the source's leaves, of any kind. The slice is kept if the shape is the same.
    void show_leaf(SourcePtr source, std::size_t leaf);
    /// Plain text, in place of any leaf.
    void show_message(const QString& sentence);

    /// Exports never touch the shown source. If that is derived from checkpoints, give their locations here.
    void protect(std::vector<std::string> locations);

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    QLayout* make_tool_row();
    [[nodiscard]] ValuePane* pane() const;
    void set_subject(LeafSlice subject);
    void choose_pane(int index);
    void describe_pointed(const QString& sentence);
    void summarize();

    LeafSlice subject_;
    QStackedLayout* pages_;
    QLabel* message_;
    QButtonGroup* modes_;
    QStackedLayout* stack_;
    HistogramPane* histogram_;
    std::array<ValuePane*, 3> panes_{};
    SliceChooser* chooser_;
    ValueExporter* exporter_;
    ElidedLabel* read_out_;
    QLabel* summary_;
    QLabel* notice_;
    bool summarized_ = false;
    StoppableRequest summarizing_;
};

} // namespace shardscope::desktop
