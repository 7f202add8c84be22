#pragma once

#include "core/inspect/diff.hpp"
#include "core/inspect/values/value_grid.hpp"
#include "core/session/session.hpp"
#include "core/view/overview/changes.hpp"
#include "core/view/overview/layer_map.hpp"
#include "core/view/overview/run_trace.hpp"
#include "core/view/plan/fixes.hpp"
#include "core/view/plan/rank_lens.hpp"
#include "core/view/tree/folded_rows.hpp"
#include "gui/web/recent.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace shardscope::web {

/// A finished comparison, with the title of the other checkpoint.
struct Compared {
    Diff diff;
    std::string other;
    /// Of the choices, if the plan was applied first.
    std::optional<std::int64_t> revision;
    std::array<std::vector<RankedChange>, ranking_titles.size()> rankings;
    std::vector<ChangeSum> by_node;
};

/// A finished trace, with the name of what was followed.
struct Traced {
    RunTrace trace;
    std::string subject;
};

/// The rows of the tree that a page shows.
struct ShownRows {
    std::shared_ptr<const OutlineRows> rows;
    /// Set if they are those of one new rank.
    std::shared_ptr<const RankLens> lens;
    /// What that rank loads, or why it cannot be shown.
    std::string rank_summary;
};

/// A session that all pages share, with what they come back to from one request to the next.
class ServedSession : public Session {
public:
    explicit ServedSession(OpenCheckpointPtr opened) : Session(std::move(opened), Face::Page) {}

    /// Keeps its last result.
    ShownRows shown_rows(const Snapshot& state, const std::string& filter, RowOrder order, std::optional<int> rank);
    /// None if the choices give no plan. Keeps its last result.
    std::shared_ptr<const RuleSkips> skips(const Snapshot& state);
    /// `shown`, with its repeats folded where that suits. Keeps its last result.
    std::shared_ptr<const FoldedRows> folded(const Snapshot& state, const ShownRows& shown, RowOrder order,
                                             const Unfolding& unfolding);

    /// Found once.
    std::shared_ptr<const std::vector<LayerGrid>> stacks();
    /// Of one of `stacks`, with the last comparison. Keeps its last result.
    std::shared_ptr<const LayerMap> layer_map(const Snapshot& state, std::size_t stack, MapMeasure measure);

    /// Held from checking a request's revision until its change is made.
    std::mutex changing;
    /// The fixes that open forms have taken, so that a page need never send one.
    Recent<std::vector<Fix>> applied{64};
    /// For the read-out under the pointer.
    Recent<ValueGrid> grids{8};
    Recent<Compared> comparisons{1};
    Recent<Traced> traces{1};

private:
    LastResult<std::tuple<std::shared_ptr<const Survey>, std::int64_t, std::string, RowOrder, int>, ShownRows> ranked_;
    LastResult<std::int64_t, std::shared_ptr<const RuleSkips>> skips_;
    LastResult<std::tuple<std::shared_ptr<const OutlineRows>, std::shared_ptr<const Survey>, std::int64_t, Unfolding>,
               std::shared_ptr<const FoldedRows>>
        folded_;
    LastResult<bool, std::shared_ptr<const std::vector<LayerGrid>>> stacks_;
    LastResult<std::tuple<std::shared_ptr<const Survey>, std::int64_t, std::shared_ptr<const Compared>, std::size_t,
                          MapMeasure>,
               std::shared_ptr<const LayerMap>>
        map_;
};

} // namespace shardscope::web
