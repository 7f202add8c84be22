#pragma once

#include "core/view/plan/merge_table.hpp"
#include "gui/desktop/document/document.hpp"

#include <QDialog>

class QComboBox;
class QLabel;
class QTreeWidget;

namespace shardscope::desktop {

class Banner;

/// Asks how the pieces that the ranks saved are to be joined. Nothing is chosen until a person chooses it.
class MergeDialog : public QDialog {
    Q_OBJECT

public:
    MergeDialog(OpenCheckpointPtr opened, QWidget* parent);

signals:
    void chosen(const std::vector<shardscope::MergeRule>& rules);

private:
    void add_rows();
    /// Sets every row as `rules` say.
    void adopt(const std::vector<MergeRule>& rules);
    void show_results();
    void finish();
    [[nodiscard]] std::vector<std::size_t> choices() const;

    OpenCheckpointPtr opened_;
    std::shared_ptr<const MergeTable> table_;
    QTreeWidget* rows_;
    std::vector<QComboBox*> boxes_;
    Banner* fault_;
    QLabel* summary_;
    /// The rules that the rows were last set from, which are shorter than the rows' own for as long as they hold.
    std::vector<MergeRule> adopted_;
    std::vector<std::size_t> adopted_choices_;
    LatestRequest work_;
};

} // namespace shardscope::desktop
