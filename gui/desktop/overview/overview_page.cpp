#include "gui/desktop/overview/overview_page.hpp"

#include "core/view/overview/model_card.hpp"
#include "core/view/overview/run_trace.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/overview/layer_map_view.hpp"
#include "gui/desktop/overview/legend_view.hpp"
#include "gui/desktop/overview/run_pane.hpp"

#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>

#include <string_view>
#include <utility>

namespace shardscope::desktop {

OverviewPage::OverviewPage(Document& document)
    : document_(document), title_(new ElidedLabel("model_title")), facts_(new ElidedLabel("model_facts")),
      shares_(new LegendView("shares", tr("Where the bytes are"))), health_(new LegendView("health", tr("Health"))),
      stack_(new QComboBox), measure_(new QComboBox), remedy_(new QPushButton), toggle_(new QPushButton(tr("Untick"))),
      map_(new LayerMapView), legend_(new LegendView("map_legend", tr("Legend"))), map_pane_(make_map_pane())
{
    setBackgroundRole(QPalette::Base);
    setAutoFillBackground(true);
    emphasize(title_, 1.2);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(10, 6, 10, 6);
    column->setSpacing(2);
    column->addWidget(title_);
    column->addWidget(facts_);
    column->addSpacing(3);
    column->addWidget(shares_);
    column->addWidget(health_);
    column->addWidget(map_pane_, 1);
    column->addStretch();
    if (document.opened()->around.steps.size() > 1) {
        run_ = new RunPane(document.opened());
        connect(run_, &RunPane::step_requested, this, &OverviewPage::step_requested);
        column->addWidget(run_);
    }
    connect(&document, &Document::selection_changed, this, &OverviewPage::colour_map);
    connect(&document, &Document::survey_changed, this, &OverviewPage::colour_map);
    connect(&document, &Document::survey_changed, this, &OverviewPage::show_card);
    connect(&document, &Document::planned, this, [this](const PlanPreviewPtr& preview) {
        release_in_background(std::exchange(preview_, preview));
        if (measure_->currentIndex() == static_cast<int>(MapMeasure::Rank)) {
            colour_map();
        }
    });
    show_card();
    find_grids();
}

OverviewPage::~OverviewPage()
{
    release_in_background(std::move(grids_));
    release_in_background(std::move(changes_));
    release_in_background(std::move(preview_));
}

QWidget* OverviewPage::make_map_pane()
{
    stack_->setObjectName("stack");
    stack_->setAccessibleName(tr("Stack of layers"));
    stack_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    stack_->setMinimumContentsLength(12);
    measure_->setObjectName("measure");
    for (const std::string_view title : measure_titles) {
        measure_->addItem(to_qt(title));
    }
    auto* label = new QLabel(tr("Colour &by"));
    label->setBuddy(measure_);
    remedy_->setObjectName("map_remedy");
    remedy_->hide();
    toggle_->setObjectName("toggle_range");
    toggle_->setToolTip(tr("Tick or untick the chosen cells (Space)"));
    toggle_->setEnabled(false);
    auto* tools = new QHBoxLayout;
    tools->setSpacing(6);
    tools->addWidget(stack_, 1);
    tools->addWidget(label);
    tools->addWidget(measure_);
    tools->addWidget(remedy_);
    tools->addWidget(toggle_);

    auto* reading = new ElidedLabel("map_reading");
    connect(map_, &Chart::described, reading, &ElidedLabel::set_text);
    connect(map_, &LayerMapView::range_chosen, this, &OverviewPage::choose);
    connect(map_, &LayerMapView::range_toggled, this, &OverviewPage::toggle);
    connect(stack_, &QComboBox::currentIndexChanged, this, &OverviewPage::colour_map);
    connect(measure_, &QComboBox::currentIndexChanged, this, &OverviewPage::colour_map);
    connect(remedy_, &QPushButton::clicked, this, [this] { emit needed(map_->map()->need); });
    connect(toggle_, &QPushButton::clicked, this, [this] { toggle(*map_->chosen()); });

    auto* pane = new QWidget;
    auto* column = new QVBoxLayout(pane);
    column->setContentsMargins(0, 6, 0, 0);
    column->setSpacing(2);
    column->addLayout(tools);
    column->addWidget(map_, 1);
    column->addWidget(legend_);
    column->addWidget(reading);
    column->addStretch();
    return pane;
}

void OverviewPage::find_grids()
{
    finding_.start(
        [opened = document_.opened()] {
            return std::make_shared<const std::vector<LayerGrid>>(layer_grids(opened->outline));
        },
        [this](std::shared_ptr<const std::vector<LayerGrid>> grids) {
            grids_ = std::move(grids);
            map_pane_->setVisible(!grids_->empty());
            for (const LayerGrid& grid : *grids_) {
                stack_->addItem(to_qt(grid.title));
            }
        },
        report());
}

void OverviewPage::show_card()
{
    carding_.start([state = document_.now()] { return model_card(*state.survey); },
                   [this](const ModelCard& card) {
                       title_->set_text(to_qt(card.title));
                       facts_->set_text(to_qt(card.facts));
                       shares_->show_swatches(card.shares, card.fractions);
                       health_->show_swatches(card.health);
                   },
                   report());
}

void OverviewPage::colour_map()
{
    if (stack_->currentIndex() < 0) {
        return;
    }
    colouring_.start(
        [grid = std::shared_ptr<const LayerGrid>(grids_, &grids_->at(stack_->currentIndex())),
         measure = static_cast<MapMeasure>(measure_->currentIndex()), state = document_.now(), changes = changes_,
         preview = preview_] {
            return std::make_shared<const LayerMap>(grid, measure,
                                                    MapFacts{state.survey, state.selection, changes, preview});
        },
        [this](const std::shared_ptr<const LayerMap>& map) {
            const bool is_other_grid = !map_->map() || map_->map()->grid != map->grid;
            map_->show_map(map);
            if (is_other_grid) {
                mark_map();
            }
            legend_->show_swatches(map->legend);
            remedy_->setText(to_qt(map->remedy));
            remedy_->setVisible(!map->remedy.empty());
            offer_toggle();
        },
        report());
}

void OverviewPage::mark_map()
{
    if (!map_->map()) {
        return;
    }
    marking_.start([grid = map_->map()->grid, opened = document_.opened(),
                    nodes = followed_] { return cells_under(*grid, opened->outline, nodes); },
                   [this](std::vector<bool> marks) {
                       map_->mark(std::move(marks));
                       offer_toggle();
                   },
                   report());
}

void OverviewPage::follow_nodes(std::vector<NodeId> nodes)
{
    followed_ = std::move(nodes);
    if (run_ != nullptr) {
        run_->set_subject(followed_, repeats_name(document_.outline(), followed_));
    }
    mark_map();
}

void OverviewPage::show_comparison(const ComparedPtr& compared)
{
    release_in_background(std::exchange(changes_, nullptr));
    if (compared) {
        changes_ = {compared, &compared->by_node};
        measure_->setCurrentIndex(static_cast<int>(MapMeasure::Difference));
    }
    colour_map();
}

void OverviewPage::choose(const CellRange& range)
{
    offer_toggle();
    const LayerGrid& grid = *map_->map()->grid;
    if (const NodeId node = node_for(grid, range, *document_.survey()); node != root_node) {
        emit node_activated(node);
    }
    if (std::vector<NodeId> leaves = grid.leaves_in(range); run_ != nullptr && !leaves.empty()) {
        run_->set_subject(std::move(leaves), grid.name_of(range));
    }
}

void OverviewPage::toggle(const CellRange& range)
{
    document_.select(document_.selection().toggled(map_->map()->grid->leaves_in(range), document_.opened()->rows));
}

void OverviewPage::offer_toggle()
{
    const auto& range = map_->chosen();
    toggle_->setEnabled(range.has_value());
    toggle_->setText(range && map_->map()->sum_of(*range).tick() != Tick::Restored ? tr("Tick") : tr("Untick"));
}

LatestRequest::Failure OverviewPage::report()
{
    return [this](const QString& sentence) { emit document_.failed(sentence); };
}

} // namespace shardscope::desktop
