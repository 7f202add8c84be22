#pragma once

#include "gui/desktop/document/document.hpp"

#include <QWidget>

class QLabel;
class QLineEdit;

namespace shardscope::desktop {

class LoadView;
class ShardMapView;
class TrafficView;

/// The pictures of a plan, each with its words: one tensor's shards on the left, and all the ranks on the right.
class MovesPage : public QWidget {
    Q_OBJECT

public:
    MovesPage();

    void show_plan(const PlanPreviewPtr& preview);
    /// Draws the tensor at or below `node` that is most worth a look.
    void show_node(const PlanPreviewPtr& preview, const OpenCheckpointPtr& opened, NodeId node);
    void show_entry(const PlanPreviewPtr& preview, std::size_t entry, std::optional<std::size_t> problem);
    void set_rank_memory(std::optional<std::uint64_t> size_bytes);

signals:
    void rank_memory_changed(std::optional<std::uint64_t> size_bytes);

private:
    QLayout* make_tensor_column();
    QLayout* make_rank_column();
    void take_rank_memory();
    void read_out(const QString& sentence);

    ShardMapView* map_;
    TrafficView* traffic_;
    LoadView* loads_;
    QLabel* readout_;
    QLineEdit* rank_memory_;
    QLabel* totals_;
    QString rank_memory_fault_;
    LatestRequest totalling_;
};

} // namespace shardscope::desktop
