#include "core/plan/resolve/id_tables.hpp"

#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/state/rerouted_tables.hpp"

#include <algorithm>

namespace shardscope {
namespace {

/// Empty if the source has not been rerouted, or not that table.
ReroutedTable rerouting_of(const Checkpoint& source, const IdTableLeaves& table)
{
    return source.rerouted && source.rerouted->by_ids.contains(table.ids) ? source.rerouted->by_ids.at(table.ids)
                                                                          : ReroutedTable{};
}

class Guard {
public:
    Guard(Resolution& resolution, const Recipe& recipe, const Checkpoint& source, const IdTableLeaves& table,
          std::vector<Draft*> drafts)
        : resolution_(resolution), recipe_(recipe), source_(source), table_(table), drafts_(std::move(drafts)),
          mesh_(resolution.frame.mesh)
    {
    }

    void run()
    {
        const Leaf& ids = source_.leaves[table_.ids];
        const ReroutedTable rerouted = rerouting_of(source_, table_);
        const auto is_loaded = [](const Draft* draft) { return draft->verdict == Verdict::Load; };
        const auto left_out = std::ranges::find_if(drafts_, [](const Draft* draft) {
            return draft->verdict == Verdict::Placeholder || draft->verdict == Verdict::Unused;
        });
        if (std::ranges::none_of(drafts_, is_loaded)) {
            return;
        }
        if (left_out != drafts_.end()) {
            resolution_.notices.push_back(
                {Notice::Level::Warning,
                 say("only a part of the id table '{}' is restored: its tensors belong together, and {} is left out",
                     table_.name, leaf_name((*left_out)->saved->path))});
        }
        const bool has_ids =
            std::ranges::any_of(drafts_, [&](const Draft* draft) { return draft->saved == &ids && is_loaded(draft); });
        for (const auto& [level, message] : rerouted.notices) {
            if (level == Notice::Level::Conflict) {
                refuse(message);
            } else {
                resolution_.notices.push_back({level, about_table(message)});
            }
        }
        if (has_ids && rerouted.ranks != mesh_.ranks() && mesh_.ranks() != source_.mesh.ranks()) {
            table_.is_hashed
                ? require_whole_buckets()
                : refuse(say(
                      "its ids must be routed again when the world changes from {} to {} ranks, since slicing would "
                      "part them from their rows; give TorchRec's input_hash_size, which is not saved, with {}",
                      source_.mesh.ranks(), mesh_.ranks(), remedy("id-hash-size")));
        }
        if (rerouted.ranks || mesh_ != source_.mesh) {
            cut_by_rows();
        } else {
            std::ranges::for_each(drafts_, [&](Draft* draft) { draft->has_fixed_layout = recipe_.like.empty(); });
        }
    }

private:
    [[nodiscard]] Message about_table(const Message& message) const
    {
        return say("the id table '{}': {}", table_.name, message);
    }

    /// Only the first refusal is reported, on the first of the table's leaves that would be loaded.
    void refuse(const Message& why)
    {
        const auto first = std::ranges::find(drafts_, Verdict::Load, &Draft::verdict);
        if (first != drafts_.end() && !is_refused_) {
            (*first)->conflict(about_table(why));
        }
        is_refused_ = true;
    }

    /// A hashed table may be cut only between buckets. Unless their number is given, only the saved cuts are known to
    /// lie there, so the new ranks must each take a whole number of saved shards.
    void require_whole_buckets()
    {
        const Leaf& ids = source_.leaves[table_.ids];
        const auto buckets = id_setting(recipe_.id_buckets, source_, table_);
        const std::int64_t rows = ids.type->shape.empty() ? 0 : ids.type->shape[0];
        const std::int64_t known =
            buckets.value_or(cut_dimensions(*ids.layout, ids.type->shape).empty() ? 1 : source_.mesh.ranks());
        if (rows % known != 0) {
            refuse(say("it is hashed, and its {} rows are not {} equal buckets; check {}", rows, known,
                       option_name("id-buckets")));
        } else if (known % mesh_.ranks() != 0) {
            refuse(buckets
                       ? say("it is hashed, so it can be cut only between its {} buckets, which {} ranks do not divide",
                             known, mesh_.ranks())
                       : say("it is hashed, so it can be cut only between its buckets, whose number is not saved; give "
                             "it with {}",
                             remedy("id-buckets")));
        }
    }

    void cut_by_rows()
    {
        std::vector<std::string> axes;
        for (const MeshAxis& axis : mesh_.axes()) {
            if (axis.size > 1) {
                axes.push_back(axis.name);
            }
        }
        const LayoutPtr layout = axes.empty() ? replicated_layout() : layout_over({axes});
        // Only an even cut is the same whether it is made at once or axis by axis.
        const bool must_be_even = axes.size() > 1 || !output_traits(recipe_.format).even_cuts_for.empty();
        for (Draft* draft : drafts_) {
            if (!draft->leaf.type || draft->leaf.type->shape.empty()) {
                continue;
            }

            if (must_be_even && draft->leaf.type->shape[0] % mesh_.ranks() != 0) {
                refuse(say("its {} rows do not divide over the mesh {} in {}; use {}, and a format with uneven shards",
                           draft->leaf.type->shape[0], mesh_.to_string(), resolution_.frame.format,
                           option_name("ranks", std::to_string(mesh_.ranks()))));
            }
            draft->leaf.layout = layout;
            draft->has_fixed_layout = true;
            draft->reason = draft->verdict == Verdict::Unused ? draft->reason : "by rows, with its id table";
        }
    }

    Resolution& resolution_;
    const Recipe& recipe_;
    const Checkpoint& source_;
    const IdTableLeaves& table_;
    std::vector<Draft*> drafts_;
    const Mesh& mesh_;
    bool is_refused_ = false;
};

} // namespace

std::optional<std::int64_t> id_setting(const std::vector<IdTableRule>& rules, const Checkpoint& checkpoint,
                                       const IdTableLeaves& table)
{
    std::optional<std::int64_t> number;
    for (const IdTableRule& rule : rules) {
        const Pattern pattern(rule.pattern);
        number =
            pattern.matches(table.name) || pattern.matches(checkpoint.leaves[table.ids].path) ? rule.number : number;
    }
    return number;
}

void guard_id_tables(Resolution& resolution, std::span<const Checkpoint* const> sources, const Recipe& recipe)
{
    std::vector<IdTableRule> unmatched = recipe.id_hash_sizes;
    unmatched.insert(unmatched.end(), recipe.id_buckets.begin(), recipe.id_buckets.end());
    std::multimap<LeafRef, Draft*> by_origin;
    for (std::size_t source = 0; source < sources.size(); ++source) {
        for (const IdTableLeaves& table : find_id_tables(*sources[source])) {
            for (std::size_t i = by_origin.empty() ? 0 : resolution.drafts.size(); i < resolution.drafts.size(); ++i) {
                if (Draft& draft = resolution.drafts[i]; draft.origin) {
                    by_origin.emplace(*draft.origin, &draft);
                }
            }
            std::vector<Draft*> drafts;
            for (const std::size_t leaf : table.sharded()) {
                const auto [first, end] = by_origin.equal_range({source, leaf});
                std::transform(first, end, std::back_inserter(drafts), [](const auto& entry) { return entry.second; });
            }
            Guard(resolution, recipe, *sources[source], table, std::move(drafts)).run();
            std::erase_if(unmatched, [&](const IdTableRule& rule) {
                return id_setting({rule}, *sources[source], table).has_value();
            });
        }
    }
    if (!unmatched.empty()) {
        fail(ErrorKind::Usage, "{}: no id table matches '{}'; 'shardscope ids' lists them",
             file_name(sources.front()->location), unmatched.front().pattern);
    }
}

} // namespace shardscope
