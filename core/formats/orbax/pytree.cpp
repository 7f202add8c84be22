#include "core/formats/orbax/pytree.hpp"

#include "core/formats/codecs/zarr/array.hpp"
#include "core/formats/flax/msgpack.hpp"
#include "core/formats/orbax/pytree_metadata.hpp"
#include "core/formats/probe.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

#include <unordered_map>

namespace shardscope::orbax {
namespace {

using flax::Tree;
using flax::TreePath;

constexpr std::string_view metadata_file = "_METADATA";
constexpr std::string_view aggregate_file = "checkpoint";

/// Something read when it is first needed. If that fails, every use throws the same error.
template <typename T>
class Lazy {
public:
    explicit Lazy(std::function<T()> read) : read_(std::move(read)) {}

    const T& get()
    {
        if (!value_ && !error_) {
            try {
                value_ = read_();
            } catch (const Error&) {
                error_ = std::current_exception();
            }
        }
        if (!value_) {
            std::rethrow_exception(error_);
        }
        return *value_;
    }

private:
    std::function<T()> read_;
    std::optional<T> value_;
    std::exception_ptr error_;
};

std::optional<Value> empty_value(std::string_view value_type)
{
    if (value_type == "None") {
        return Value();
    }
    if (value_type == "Dict" || value_type == "List") {
        return EmptyContainer{value_type == "Dict" ? ContainerKind::Dict : ContainerKind::List};
    }
    if (value_type == "Tuple" || value_type == "NamedTuple") {
        return EmptyContainer{ContainerKind::Tuple};
    }
    return std::nullopt;
}

/// The storage name of the array that a leaf of the msgpack file stands in for.
std::optional<std::string> referenced_name(const Tree& node)
{
    constexpr std::string_view prefix = "PLACEHOLDER://";
    const auto* text = std::get_if<std::string>(&node.value);
    return text != nullptr && text->starts_with(prefix) ? std::optional(text->substr(prefix.size())) : std::nullopt;
}

class PytreeReader {
public:
    PytreeReader(Collected& collected, Location folder, TreePath path)
        : collected_(collected), checkpoint_(collected.builder.checkpoint()), folder_(std::move(folder)),
          path_(std::move(path)), has_metadata_(is_file(folder_ / metadata_file))
    {
    }

    void read()
    {
        for (const std::string_view name : {metadata_file, aggregate_file, std::string_view("manifest.ocdbt")}) {
            collected_.fingerprint.add_file(folder_ / name);
        }
        unless_damaged([&] { shardings_ = read_shardings(folder_); }, "Its arrays are shown as replicated.");
        unless_damaged([&] { key_impls_ = read_random_key_impls(folder_); }, "PRNG keys are shown as plain arrays.");
        if (has_metadata_) {
            read_listed_tree();
        } else {
            read_aggregated_tree();
        }
    }

private:
    /// For files that the data can be read without.
    void unless_damaged(const std::function<void()>& read, std::string_view consequence)
    {
        try {
            read();
        } catch (const Error& error) {
            collected_.builder.add_fault(damage_from(error));
            add_notice(checkpoint_, say("{}. {}", error, consequence), Notice::Level::Warning);
        }
    }

    void read_listed_tree()
    {
        metadata_ = read_pytree_metadata(folder_ / metadata_file);
        if (!metadata_.custom.empty()) {
            checkpoint_.metadata.emplace_back(*flax::path_under(path_, "custom_metadata"), metadata_.custom);
        }
        if (metadata_.leaves.empty() && path_) {
            flax::add_tree(collected_.builder, {.container = ContainerKind::Dict}, path_);
        }
        for (const SavedLeaf& saved : metadata_.leaves) {
            name_uses_[{saved.name, saved.value_type == "string"}] += saved.skips_deserializing ? 0 : 1;
        }
        for (const SavedLeaf& saved : metadata_.leaves) {
            TreePath path = path_;
            for (const SavedKey& key : saved.keys) {
                if (key.is_index) {
                    flax::node_at(checkpoint_, path).container = ContainerKind::List;
                }
                path = flax::path_under(path, key.text);
            }
            collected_.fingerprint.add(saved.name);
            add_or_mark(path, [&](Leaf& leaf) { add_saved(leaf, saved); });
        }
    }

    void read_aggregated_tree()
    {
        flax::walk_tree(checkpoint_, aggregate_.get(), path_, [&](const TreePath& path, const Tree& node) {
            if (path && path->ends_with("/kvstore/driver")) {
                fail(ErrorKind::Unsupported, "{} holds TensorStore specs, as T5X writes them, which are not supported",
                     (folder_ / aggregate_file));
            }
            add_or_mark(path, [&](Leaf& leaf) {
                if (const auto name = referenced_name(node)) {
                    add_array(leaf, *name);
                } else {
                    flax::add_leaf(collected_.builder, leaf, node);
                }
            });
        });
    }

    /// If `add` throws, the leaf is added as damaged, with whatever was found out about it.
    void add_or_mark(const TreePath& path, const std::function<void(Leaf&)>& add)
    {
        Leaf leaf = flax::leaf_at(checkpoint_, path);
        try {
            add(leaf);
        } catch (const Error& error) {
            mark_damaged(leaf, damage_from(error));
            collected_.builder.add(std::move(leaf));
        }
    }

    void add_saved(Leaf& leaf, const SavedLeaf& saved)
    {
        if (saved.value_type == "placeholder") {
            leaf.kind = LeafKind::Placeholder;
            collected_.builder.add(leaf);
            return;
        }
        leaf.hints["orbax.value_type"] = saved.value_type;
        if (const auto empty = empty_value(saved.value_type)) {
            flax::add_leaf(collected_.builder, leaf, {.value = *empty});
        } else if (saved.skips_deserializing) {
            flax::add_leaf(collected_.builder, leaf, aggregated(leaf));
        } else if (name_uses_[{saved.name, saved.value_type == "string"}] > 1) {
            fail(ErrorKind::Corrupt,
                 "{}: Orbax stored it and another leaf under the one name '{}', so its data is lost", folder_,
                 saved.name);
        } else if (saved.value_type == "string") {
            flax::add_leaf(collected_.builder, leaf, {.value = string_named(saved.name)});
        } else {
            add_array(leaf, saved.name);
        }
    }

    const std::string& string_named(const std::string& name)
    {
        const auto found = strings_.get().find(name);
        if (found == strings_.get().end()) {
            fail(Cause::Missing, "{}: the string '{}' is missing from _strings.json", folder_, name);
        }
        return found->second;
    }

    const Tree& aggregated(const Leaf& leaf)
    {
        if (aggregated_leaves_.empty()) {
            Checkpoint unused;
            flax::walk_tree(unused, aggregate_.get(), path_, [&](const TreePath& path, const Tree& node) {
                aggregated_leaves_[path.value_or("")] = &node;
            });
        }
        const auto found = aggregated_leaves_.find(leaf.path);
        if (found == aggregated_leaves_.end() || referenced_name(*found->second)) {
            fail(Cause::Missing, "it is missing from {}", (folder_ / aggregate_file));
        }
        return *found->second;
    }

    void add_array(Leaf& leaf, const std::string& name)
    {
        if (const auto impl = key_impls_.find(name); impl != key_impls_.end()) {
            leaf.hints["orbax.random_key_impl"] = impl->second;
        }
        if (const auto sharding = shardings_.find(name); sharding != shardings_.end()) {
            collected_.shardings[checkpoint_.leaves.size()] = sharding->second;
        }
        zarr::Array array{.store = store_.get(),
                          .name = name,
                          .metadata = zarr::read_metadata(*store_.get(), name),
                          .absent = metadata_.stores_every_chunk ? zarr::AbsentChunk::Damage : zarr::AbsentChunk::Fill};
        leaf.type = array.metadata.type;
        zarr::require_chunks(array);
        collected_.builder.add(leaf, [array = std::move(array)] { return zarr::locate(array); });
    }

    [[nodiscard]] zarr::StorePtr open_store() const
    {
        // The store of one process is never a substitute for the merged one: it would read as zeros elsewhere.
        if (metadata_.uses_ocdbt.value_or(is_file(folder_ / "manifest.ocdbt") ||
                                          is_folder(folder_ / "ocdbt.process_0"))) {
            return zarr::open_ocdbt_store(folder_);
        }
        return zarr::open_folder_store(folder_, folder_ / (has_metadata_ ? metadata_file : aggregate_file));
    }

    Collected& collected_;
    Checkpoint& checkpoint_;
    Location folder_;
    TreePath path_;
    bool has_metadata_;

    PytreeMetadata metadata_;
    /// Strings and arrays have their names apart.
    std::map<std::pair<std::string, bool>, int> name_uses_;
    std::map<std::string, ShardingPtr> shardings_;
    TextByName key_impls_;
    Lazy<zarr::StorePtr> store_{[this] { return open_store(); }};
    Lazy<TextByName> strings_{[this] { return read_strings(folder_); }};
    Lazy<Tree> aggregate_{[this] { return flax::read_msgpack(open_input(folder_ / aggregate_file)); }};
    std::unordered_map<std::string, const Tree*> aggregated_leaves_;
};

} // namespace

bool is_pytree(const Location& folder)
{
    return is_file(folder / metadata_file) ||
           (is_file(folder / aggregate_file) && flax::has_signature(Probe::of(folder / aggregate_file).head));
}

void add_pytree(Collected& collected, const Location& folder, const TreePath& path)
{
    PytreeReader(collected, folder, path).read();
}

} // namespace shardscope::orbax
