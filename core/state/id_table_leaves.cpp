#include "core/state/id_table_leaves.hpp"

#include "core/model/dotted_path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

/// With every fold a dot, so that nested and flat trees read alike.
bool has_rows(const Leaf& leaf)
{
    return !leaf.rank && leaf.type && !leaf.type->shape.empty();
}

struct Found {
    IdTableLeaves leaves;
    /// The dotted path of the module that holds both the table and its embedding.
    std::string module;
};

Found table_at(const Checkpoint& checkpoint, std::size_t ids, const std::map<std::string_view, std::size_t>& positions)
{
    const std::string& path = checkpoint.leaves[ids].path;
    const bool is_hashed = path.ends_with(id_key::hashed_ids);
    const std::string prefix = path.substr(0, path.size() - (is_hashed ? id_key::hashed_ids : id_key::ids).size());
    const auto sibling = [&](std::string_view key) {
        const auto found = positions.find(prefix + std::string(key));
        return found == positions.end() ? std::nullopt : std::optional(found->second);
    };
    constexpr std::string_view collection = "_managed_collision_collection._managed_collision_modules.";
    const std::string parents = dotted_path(prefix);
    const auto at = parents.rfind(collection);
    std::string name = parents.substr(at == std::string::npos ? 0 : at + collection.size());
    name.resize(name.size() - (name.ends_with('.') ? 1 : 0));
    Found found{{name, is_hashed, ids, sibling(id_key::rows), sibling(id_key::counts), sibling(id_key::last_access),
                 sibling(id_key::bounds), sibling(id_key::step)},
                parents.substr(0, at)};
    if (const auto expiry = sibling(id_key::hashed_expiry)) {
        found.leaves.by_row.push_back(*expiry);
    }
    return found;
}

/// Of the tables of the name that the leaf has, the one whose module's path ends most like its own.
void attach(const Checkpoint& checkpoint, std::size_t position, std::vector<Found>& tables)
{
    const Leaf& leaf = checkpoint.leaves[position];
    const std::string path = dotted_path(leaf.path) + ".";
    Found* best = nullptr;
    std::ptrdiff_t best_likeness = -1;
    bool is_embedding = false;
    for (Found& table : tables) {
        for (const char* kind : {"embeddings.", "embedding_bags."}) {
            const std::string name = "_embedding_module." + (kind + table.leaves.name) + ".weight.";
            const auto at = path.find(name);
            const Leaf& ids = checkpoint.leaves[table.leaves.ids];
            if (at == std::string::npos || (has_rows(ids) && ids.type->shape[0] != leaf.type->shape[0])) {
                continue;
            }
            const auto before = std::make_reverse_iterator(path.begin() + static_cast<std::ptrdiff_t>(at));
            const std::ptrdiff_t likeness =
                std::mismatch(before, path.rend(), table.module.rbegin(), table.module.rend()).first - before;
            if (likeness > best_likeness) {
                best = &table;
                best_likeness = likeness;
                is_embedding = at + name.size() == path.size();
            }
        }
    }
    if (best != nullptr) {
        best->leaves.by_row.insert(is_embedding ? best->leaves.by_row.begin() : best->leaves.by_row.end(), position);
    }
}

} // namespace

std::vector<std::size_t> IdTableLeaves::sharded() const
{
    std::vector<std::size_t> all{ids};
    for (const auto& leaf : {rows, counts, last_access}) {
        if (leaf) {
            all.push_back(*leaf);
        }
    }
    all.insert(all.end(), by_row.begin(), by_row.end());
    return all;
}

std::optional<std::int64_t> stored_hash_size(const Checkpoint& checkpoint, const IdTableLeaves& table)
{
    const std::string key = "input_hash_size";
    const std::string& ids = checkpoint.leaves[table.ids].path;
    const std::string prefix = ids.substr(0, ids.size() - (table.is_hashed ? id_key::hashed_ids : id_key::ids).size());
    const std::array paths{prefix + key, prefix + '_' + key};
    const Value* stored = nullptr;
    for (const auto& [name, value] : checkpoint.metadata) {
        stored = name == key ? &value : stored;
    }
    for (const Leaf& leaf : checkpoint.leaves) {
        stored = leaf.kind == LeafKind::Value && std::ranges::count(paths, leaf.path) > 0 ? &leaf.value : stored;
    }
    const auto* text = std::get_if<std::string>(stored);
    const auto* number = std::get_if<std::int64_t>(stored);
    const std::int64_t size = number != nullptr ? *number : parse_integer(text != nullptr ? *text : "").value_or(0);
    return size > 0 ? std::optional(size) : std::nullopt;
}

std::vector<IdTableLeaves> find_id_tables(const Checkpoint& checkpoint)
{
    const std::vector<Leaf>& leaves = checkpoint.leaves;
    const auto is_ids = [](const Leaf& leaf) {
        return !leaf.rank && (leaf.path.ends_with(id_key::ids) || leaf.path.ends_with(id_key::hashed_ids));
    };
    if (std::ranges::none_of(leaves, is_ids)) {
        return {};
    }
    std::map<std::string_view, std::size_t> positions;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        positions.emplace(leaves[i].path, i);
    }
    std::vector<Found> tables;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        if (is_ids(leaves[i])) {
            tables.push_back(table_at(checkpoint, i, positions));
        }
    }
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        if (has_rows(leaves[i]) && leaves[i].path.find("_embedding_module") != std::string::npos) {
            attach(checkpoint, i, tables);
        }
    }
    std::vector<IdTableLeaves> result(tables.size());
    std::ranges::transform(tables, result.begin(), &Found::leaves);
    return result;
}

} // namespace shardscope
