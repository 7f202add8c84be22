#include "gui/web/served_session.hpp"

#include "core/model/fail.hpp"

namespace shardscope::web {

ShownRows ServedSession::shown_rows(const Snapshot& state, const std::string& filter, RowOrder order,
                                    std::optional<int> rank)
{
    if (!rank) {
        return {.rows = rows(state, filter, order)};
    }
    try {
        return ranked_.get({state.survey, state.revision, filter, order, *rank}, [&] {
            const auto lens = std::make_shared<const RankLens>(rank_lens(outline(), *state.preview({}), *rank));
            OutlineRows held(outline(), filter, lens->held);
            sort_rows(held, outline(), *state.survey, order, lens->size_bytes);
            return ShownRows{std::make_shared<const OutlineRows>(std::move(held)), lens, lens->summary};
        });
    } catch (const Error& error) {
        return {.rows = rows(state, filter, order), .rank_summary = worded(error, Face::Page)};
    }
}

} // namespace shardscope::web
