#include "core/run/reroute/rerouted_source.hpp"

#include "core/formats/chunks/stored_source.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/resolve/id_tables.hpp"
#include "core/run/id_table_io.hpp"
#include "core/run/reroute/moved_rows.hpp"
#include "core/state/id_rerouting.hpp"
#include "core/state/rerouted_tables.hpp"
#include "core/storage/digest.hpp"

#include <algorithm>

namespace shardscope {
namespace {

using Column = std::vector<std::int64_t>;

constexpr std::size_t most_ranks_named = 8;

Message first_few(std::span<const Message> items)
{
    return listed(items.first(std::min(items.size(), most_ranks_named)), items.size(), "; ");
}

class Rerouter {
public:
    Rerouter(SourcePtr source, const Recipe& recipe, int ranks)
        : source_(std::move(source)), recipe_(recipe), ranks_(ranks), leaves_(source_->checkpoint().leaves),
          locators_(leaves_.size())
    {
        fingerprint_.add(source_->checkpoint().fingerprint);
    }

    /// A size that `is_stored` was not asked for, so damage only stops a job that takes the table.
    void add(const IdTableLeaves& table, std::int64_t hash_size, bool is_stored)
    {
        fingerprint_.add(
            fmt::format("{} {} {} {}", table.ids, hash_size, ranks_, static_cast<int>(recipe_.on_overflow)));
        try {
            rebuild(table, read_id_table(*source_, table), hash_size);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::Conflict && error.kind() != ErrorKind::Placeholder &&
                !(is_stored && is_fault_of_data(error))) {
                throw;
            }
            outcomes_.by_ids[table.ids] = {.notices = {{Notice::Level::Conflict, error.message()}}};
        }
    }

    SourcePtr build() &&
    {
        SourceBuilder builder({}, {});
        builder.checkpoint() = source_->checkpoint();
        builder.checkpoint().leaves.clear();
        if (!recipe_.id_hash_sizes.empty()) {
            builder.checkpoint().fingerprint = fingerprint_.text();
        }
        builder.checkpoint().rerouted = std::make_shared<const ReroutedTables>(std::move(outcomes_));
        for (std::size_t i = 0; i < leaves_.size(); ++i) {
            builder.add(
                std::move(leaves_[i]),
                locators_[i] ? std::move(locators_[i]) : [source = source_, i] { return source->stored(i); });
        }
        return std::move(builder).build();
    }

private:
    void rebuild(const IdTableLeaves& table, const IdTableState& saved, std::int64_t hash_size)
    {
        if (const auto faults = integrity_faults(saved, hash_size); !faults.empty()) {
            const auto own_faults = integrity_faults(saved);
            fail(ErrorKind::Conflict, "{}; {}", (own_faults.empty() ? faults : own_faults).front(),
                 own_faults.empty()
                     ? say("{} must be the input_hash_size that it was trained with", option_name("id-hash-size"))
                     : Message("it is damaged, so skip it or use an earlier step"));
        }
        if (table.bounds &&
            leaves_[*table.bounds].size_bytes() / sizeof(std::int64_t) <= static_cast<std::size_t>(ranks_)) {
            fail(ErrorKind::Conflict, "its {} has no room for the bounds of {} ranks", id_key::bounds, ranks_);
        }
        std::vector<Notice> notes;
        const std::int64_t size = choose_size(saved, hash_size, notes);
        const auto rerouting = std::make_shared<Rerouting>(reroute(saved, hash_size, ranks_, size));
        if (const auto fault = rerouting_fault(saved, *rerouting, hash_size)) {
            fail(ErrorKind::Conflict, "its new routing fails its proof: {}", *fault);
        }
        describe_outcome(table, saved, *rerouting, notes);

        IdTableState& rebuilt = rerouting->table;
        rebuilt.bounds.resize(table.bounds ? leaves_[*table.bounds].size_bytes() / sizeof(std::int64_t) : 0, -1);
        for (const auto& [leaf, column] : {std::pair{std::optional(table.ids), &rebuilt.ids},
                                           {table.rows, &rebuilt.rows},
                                           {table.counts, &rebuilt.counts},
                                           {table.last_access, &rebuilt.last_access},
                                           {table.bounds, &rebuilt.bounds}}) {
            if (leaf) {
                replace(*leaf, std::ssize(*column),
                        [rerouting, name = leaves_[*leaf].path, bytes = std::as_bytes(std::span(*column))] {
                            return borrowed_bytes(name, bytes);
                        });
            }
        }
        for (const std::size_t leaf : table.by_row) {
            replace(leaf, size, [source = source_, leaf, rerouting] {
                return moved_rows(source, leaf, {rerouting, &rerouting->old_rows});
            });
        }
        outcomes_.by_ids[table.ids] = {ranks_, std::move(notes)};
    }

    std::int64_t choose_size(const IdTableState& saved, std::int64_t hash_size, std::vector<Notice>& notes) const
    {
        const std::int64_t size = std::ssize(saved.ids);
        const Column sent = ids_by_rank(saved, hash_size, ranks_);
        const Column bounds = segment_bounds(size, ranks_);
        std::vector<Message> overflows;
        for (int rank = 0; rank < ranks_; ++rank) {
            const std::int64_t room = bounds[rank + 1] - bounds[rank] - 1;
            if (sent[rank] > room) {
                overflows.push_back(
                    room < 0 ? say("rank {} would have no row", rank)
                             : say("rank {} gets {} and has room for {}", rank, count_of(sent[rank], "id"), room));
            }
        }
        const bool lacks_rows = bounds[ranks_ - 1] == size;
        if (overflows.empty() || (recipe_.on_overflow == OverflowPolicy::Evict && !lacks_rows)) {
            return size;
        }
        if (recipe_.on_overflow != OverflowPolicy::Grow) {
            fail(ErrorKind::Conflict, "{}; use {}{}", first_few(overflows), remedy("on-overflow", "grow"),
                 lacks_rows ? Message() : say(" or {}", remedy("on-overflow", "evict")));
        }
        const std::int64_t grown = std::max(std::ranges::max(sent) + 1, bounds[1]) * ranks_;
        notes.push_back(
            {Notice::Level::Note,
             say("it grows from {} to {} rows, which the model's zch_size and num_embeddings must match ({})", size,
                 grown, first_few(overflows))});
        return grown;
    }

    void describe_outcome(const IdTableLeaves& table, const IdTableState& saved, const Rerouting& rerouting,
                          std::vector<Notice>& notes) const
    {
        std::vector<Message> donors;
        for (int rank = 0; rank < ranks_; ++rank) {
            donors.push_back(say("{} from {}", rank, fallback_donor(rank, ranks_, saved.ranks())));
            if (const Column& ids = rerouting.evicted[rank]; !ids.empty()) {
                notes.push_back({Notice::Level::Note,
                                 say("rank {} evicts {}: {}", rank, count_of(ids.size(), "id"), join(ids, ", "))});
            }
        }
        const auto kept = rerouting.table.ids.size() - std::ranges::count(rerouting.table.ids, free_id);
        notes.insert(
            notes.begin(),
            {Notice::Level::Note,
             say("{} proved to reach their saved rows; each rank's fallback row is copied from a saved rank: {}",
                 count_of(kept, "id is", "ids are"), first_few(donors))});
        // An optimizer that numbers its parameters does not say whose state is whose.
        std::vector<Message> lookalikes;
        for (const Leaf& leaf : source_->checkpoint().leaves) {
            if (leaf.has_data() && leaf.type && !leaf.type->shape.empty() &&
                leaf.type->shape[0] == std::ssize(saved.ids) &&
                leaf.path.find("_embedding_module") == std::string::npos &&
                leaf.path.find("_mch_") == std::string::npos && leaf.path.find(id_key::bounds) == std::string::npos) {
                lookalikes.push_back(named(leaf));
            }
        }
        if (table.by_row.empty()) {
            notes.push_back({Notice::Level::Warning, "no embedding was found for it, so no row is moved"});
        }
        if (!lookalikes.empty()) {
            notes.push_back(
                {Notice::Level::Warning,
                 say("these have as many rows, but their names do not tie them to it, so their rows are not moved: {}",
                     first_few(lookalikes))});
        }
    }

    void replace(std::size_t position, std::int64_t rows, const std::function<ByteSourcePtr()>& open)
    {
        Leaf& leaf = leaves_[position];
        if (leaf.type->shape.empty() || leaf.type->shape[0] != rows) {
            leaf.type->shape.resize(std::max<std::size_t>(leaf.type->shape.size(), 1));
            leaf.type->shape[0] = rows;
            leaf.layout = replicated_layout();
        }
        leaf.tied_to.reset();
        locators_[position] = [shape = leaf.type->shape, open] {
            return StoredTensor{{Box::whole(shape)}, [open](std::size_t /*i*/) { return Chunk{open()}; }};
        };
    }

    SourcePtr source_;
    const Recipe& recipe_;
    int ranks_;
    std::vector<Leaf> leaves_;
    std::vector<SourceBuilder::Locate> locators_;
    Fingerprint fingerprint_;
    ReroutedTables outcomes_;
};

} // namespace

SourcePtr with_id_tables_rerouted(const SourcePtr& source, const Recipe& recipe, int ranks)
{
    const Checkpoint& checkpoint = source->checkpoint();
    const bool moves = ranks != checkpoint.mesh.ranks() && !checkpoint.rerouted;
    std::optional<Rerouter> rerouter;
    if (!recipe.id_hash_sizes.empty()) {
        rerouter.emplace(source, recipe, ranks);
    }
    for (const IdTableLeaves& table : find_id_tables(checkpoint)) {
        const auto given = id_setting(recipe.id_hash_sizes, checkpoint, table);
        const auto hash_size = given || !moves ? given : stored_hash_size(checkpoint, table);
        // A table whose ids are damaged has its problem in the plan already, and can still be skipped.
        if (hash_size && !table.is_hashed && checkpoint.leaves[table.ids].damage.empty()) {
            (rerouter ? *rerouter : rerouter.emplace(source, recipe, ranks)).add(table, *hash_size, !given);
        }
    }
    return rerouter ? std::move(*rerouter).build() : source;
}

} // namespace shardscope
