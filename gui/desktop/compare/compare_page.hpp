#pragma once

#include "gui/desktop/compare/diff_model.hpp"
#include "gui/desktop/document/document.hpp"

#include <QTimer>
#include <QWidget>

#include <atomic>

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QSplitter;
class QTableView;

namespace shardscope::desktop {

class ElidedLabel;
class ValuesView;

/// The Compare tab: the open checkpoint against another, leaf by leaf, with a picture of each difference.
class ComparePage : public QWidget {
    Q_OBJECT

public:
    explicit ComparePage(Document& document);
    ~ComparePage() override;

signals:
    /// Null while there is no result.
    void compared(const shardscope::desktop::ComparedPtr& result);

private:
    QLayout* make_other_row();
    QLayout* make_option_row();
    void set_up_table();
    void compare();
    void finish(ComparedPtr result, const QString& sentence);
    void fit_table();
    void show_difference(const QModelIndex& index);

    Document& document_;
    QLineEdit* other_;
    QLineEdit* absolute_;
    QLineEdit* relative_;
    QCheckBox* structure_;
    QCheckBox* planned_;
    QCheckBox* stored_;
    QPushButton* start_;
    QLabel* verdict_;
    QComboBox* ranking_;
    DiffModel* model_;
    QTableView* table_;
    ElidedLabel* caption_;
    ValuesView* values_;
    QSplitter* results_;
    std::stop_source stop_;
    std::shared_ptr<std::atomic<int>> percent_;
    QTimer ticker_;
    LatestRequest comparing_{LatestRequest::Overlap::Allow};
    LatestRequest subtracting_;
};

} // namespace shardscope::desktop
