#pragma once

#include "core/view/overview/layer_map.hpp"
#include "gui/desktop/compare/diff_model.hpp"
#include "gui/desktop/document/document.hpp"

#include <QWidget>

#include <memory>
#include <vector>

class QComboBox;
class QPushButton;

namespace shardscope::desktop {

class ElidedLabel;
class LayerMapView;
class LegendView;
class RunPane;

/// The Overview tab: the model's card, its map of layers by parts, and the run that it is a step of.
class OverviewPage : public QWidget {
    Q_OBJECT

public:
    explicit OverviewPage(Document& document);
    ~OverviewPage() override;

    /// Marks what the tree's current row stands for on the map, and makes it what the run is traced for.
    void follow_nodes(std::vector<NodeId> nodes);
    /// Null for none. A result turns the map to its differences.
    void show_comparison(const ComparedPtr& compared);

signals:
    void node_activated(shardscope::NodeId node);
    void step_requested(int step);
    void needed(shardscope::LayerMap::Need need);

private:
    QWidget* make_map_pane();
    void find_grids();
    void show_card();
    void colour_map();
    void mark_map();
    void choose(const CellRange& range);
    void toggle(const CellRange& range);
    void offer_toggle();
    LatestRequest::Failure report();

    Document& document_;
    std::shared_ptr<const std::vector<LayerGrid>> grids_;
    std::shared_ptr<const std::vector<ChangeSum>> changes_;
    PlanPreviewPtr preview_;
    std::vector<NodeId> followed_;
    ElidedLabel* title_;
    ElidedLabel* facts_;
    LegendView* shares_;
    LegendView* health_;
    QComboBox* stack_;
    QComboBox* measure_;
    QPushButton* remedy_;
    QPushButton* toggle_;
    LayerMapView* map_;
    LegendView* legend_;
    QWidget* map_pane_;
    RunPane* run_ = nullptr;
    LatestRequest carding_;
    LatestRequest finding_;
    LatestRequest colouring_;
    LatestRequest marking_;
};

} // namespace shardscope::desktop
