#include "core/run/id_table_io.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/run/engine/part_faults.hpp"
#include "core/state/id_rerouting.hpp"

#include <algorithm>

namespace shardscope {
namespace {

using Column = std::vector<std::int64_t>;

/// TorchRec's bounds are always this many, with -1 after the last.
constexpr std::size_t stored_bounds = 1025;

Column read_column(const Source& source, std::optional<std::size_t> position)
{
    if (!position) {
        return {};
    }
    const Leaf& leaf = source.checkpoint().leaves[*position];
    if (leaf.kind == LeafKind::Tensor && leaf.type &&
        (leaf.type->dtype != DType::Int64 || leaf.type->shape.size() > 1)) {
        fail(ErrorKind::Corrupt, "{}: {} is {}, but an id table needs a vector of int64", source.checkpoint().location,
             quoted_name(leaf), describe(*leaf.type));
    }
    Column column(leaf.damage.empty() ? leaf.size_bytes() / sizeof(std::int64_t) : 0);
    source.read(*position, Box::whole(leaf.type.value_or(TensorType{}).shape),
                std::as_writable_bytes(std::span(column)));
    return column;
}

} // namespace

IdTableState read_id_table(const Source& source, const IdTableLeaves& table)
{
    const Checkpoint& checkpoint = source.checkpoint();
    if (table.is_hashed || !table.rows) {
        fail(table.is_hashed ? ErrorKind::Unsupported : ErrorKind::Corrupt, "{}: the id table '{}' {}",
             checkpoint.location, table.name,
             table.is_hashed ? "is hashed, and has no index" : fmt::format("lacks its {}", id_key::rows));
    }
    IdTableState state{read_column(source, table.bounds), read_column(source, table.ids),
                       read_column(source, table.rows), read_column(source, table.counts),
                       read_column(source, table.last_access)};
    const Column step = read_column(source, table.step);
    state.step = step.empty() ? 0 : step.front();
    state.bounds.erase(std::ranges::find(state.bounds, -1), state.bounds.end());
    if (!table.bounds) {
        const Leaf& ids = checkpoint.leaves[table.ids];
        state.bounds = segment_bounds(
            std::ssize(state.ids), cut_dimensions(*ids.layout, ids.type->shape).empty() ? 1 : checkpoint.mesh.ranks());
    }
    return state;
}

IdTableTensors::IdTableTensors(IdTableState table) : table_(std::move(table))
{
    table_.bounds.resize(std::max(table_.bounds.size(), stored_bounds), -1);
}

void IdTableTensors::add_to(CheckpointBuilder& builder, std::string_view module, std::string_view name,
                            const LayoutPtr& by_rows) const
{
    const auto add = [&](std::string_view key, std::span<const std::int64_t> column, const LayoutPtr& layout) {
        if (!column.empty()) {
            builder.tensor(
                fmt::format("{}_managed_collision_collection._managed_collision_modules.{}.{}", module, name, key),
                {DType::Int64, {std::ssize(column)}}, std::as_bytes(column), layout);
        }
    };
    add(id_key::bounds, table_.bounds, replicated_layout());
    add(id_key::step, {&table_.step, 1}, replicated_layout());
    add(id_key::ids, table_.ids, by_rows);
    add(id_key::rows, table_.rows, by_rows);
    add(id_key::counts, table_.counts, by_rows);
    add(id_key::last_access, table_.last_access, by_rows);
}

std::vector<std::pair<std::size_t, Message>> id_table_messages(const Source& source)
{
    std::vector<std::pair<std::size_t, Message>> faults;
    for (const IdTableLeaves& table : find_id_tables(source.checkpoint())) {
        try {
            for (const std::string& fault :
                 table.is_hashed ? std::vector<std::string>{} : integrity_faults(read_id_table(source, table))) {
                faults.emplace_back(table.ids, say(Cause::Malformed, "the id table '{}': {}", table.name, fault));
            }
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::Placeholder) {
                faults.emplace_back(table.ids, damage_from(error));
            }
        }
    }
    return faults;
}

std::vector<std::pair<std::size_t, std::string>> id_table_faults(const Source& source)
{
    std::vector<std::pair<std::size_t, std::string>> faults;
    for (const auto& [leaf, fault] : id_table_messages(source)) {
        faults.emplace_back(leaf, fault.text());
    }
    return faults;
}

} // namespace shardscope
