#pragma once

#include "core/plan/checker.hpp"
#include "core/view/plan/traffic.hpp"
#include "gui/desktop/base/chart.hpp"

namespace shardscope::desktop {

/// Bytes from saved ranks, in rows, to new ranks, in columns. Its parts are the cells, row by row.
class TrafficView : public Chart {
    Q_OBJECT

public:
    TrafficView();

    void show_traffic(Traffic traffic);

    [[nodiscard]] int part_count() const override { return static_cast<int>(traffic_.bytes.size()); }
    [[nodiscard]] QRectF part_rect(int part) const override;

protected:
    QString enter(int part) override;
    void draw(QPainter& painter) const override;
    [[nodiscard]] int row_length() const override { return traffic_.wanted.count(); }

private:
    [[nodiscard]] QRectF frame() const;

    Traffic traffic_;
};

/// What each new rank loads, against the limit. Its bars stand under the columns of a TrafficView of the same width.
class LoadView : public Chart {
    Q_OBJECT

public:
    LoadView();

    void show_loads(const CheckReport& check);

    [[nodiscard]] int part_count() const override { return static_cast<int>(bars_.size()); }
    [[nodiscard]] QRectF part_rect(int part) const override;

protected:
    QString enter(int part) override;
    void draw(QPainter& painter) const override;

private:
    [[nodiscard]] QRectF frame() const;
    [[nodiscard]] bool is_over(int part) const;

    std::vector<LoadBar> bars_;
    RankBins bins_;
    std::optional<std::uint64_t> limit_;
};

} // namespace shardscope::desktop
