#include "core/formats/orbax/step.hpp"

#include "core/formats/orbax/python_json.hpp"
#include "core/formats/orbax/pytree.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

#include <algorithm>
#include <set>

namespace shardscope::orbax {
namespace {

using flax::Tree;
using flax::TreePath;

constexpr int max_item_depth = 8;
constexpr std::size_t max_item_files = std::size_t{1} << 20U;

[[noreturn]] void fail_unfinished(const Location& path)
{
    fail(Cause::Unfinished, "{} is an unfinished Orbax save, still running or interrupted; open an earlier step", path);
}

std::vector<std::string> content_of(const Location& folder)
{
    std::vector<std::string> names = list_folder(folder);
    std::erase_if(names, [](const std::string& name) {
        return name.starts_with('.') || name == step_file || name == v1_marker_file || name == commit_file;
    });
    return names;
}

/// The step file in `folder`, or an empty tree. Refuses a save that was never committed.
Tree read_step_file(const Location& folder)
{
    Tree step = is_file(folder / step_file) ? read_json_tree(folder / step_file) : Tree{};
    // On object stores, a save in progress already has its final name.
    const Tree* commit = step.find("commit_timestamp_nsecs");
    if (commit != nullptr && commit->value == Value() && !is_file(folder / commit_file)) {
        fail_unfinished(folder);
    }
    return step;
}

void add_metadata(Checkpoint& checkpoint, const Tree& tree, const TreePath& path)
{
    Checkpoint unused;
    flax::walk_tree(unused, tree, path, [&](const TreePath& at, const Tree& node) {
        if (at && !node.container && node.value != Value()) {
            checkpoint.metadata.emplace_back(*at, node.value);
        }
    });
}

class StepReader {
public:
    explicit StepReader(const Location& folder) : folder_(folder), collected_{.builder = {"orbax", folder}} {}

    SourcePtr read(const std::string& note) &&
    {
        const Tree step = read_step_file(folder_);
        if (!is_marked(folder_)) {
            read_step_file(resolved_path(folder_).parent());
        }
        add_metadata(checkpoint(), step, {});
        collected_.fingerprint.add_file(folder_ / step_file);
        const Tree* handlers = step.find("item_handlers");
        const bool is_one_item = handlers != nullptr && std::holds_alternative<std::string>(handlers->value);
        if (is_one_item || is_pytree(folder_) || has_pytree_remains(folder_)) {
            add_item(folder_, {}, 0);
        } else {
            add_items(handlers);
        }
        apply_shardings(checkpoint(), collected_.shardings);
        checkpoint().fingerprint = collected_.fingerprint.text();
        if (!note.empty()) {
            add_notice(checkpoint(), note);
        }
        return std::move(collected_.builder).build();
    }

private:
    Checkpoint& checkpoint() { return collected_.builder.checkpoint(); }

    static bool has_pytree_remains(const Location& folder)
    {
        return is_file(folder / "manifest.ocdbt") || is_file(folder / "_sharding") ||
               is_folder(folder / "ocdbt.process_0") ||
               std::ranges::any_of(list_folder(folder), [&](const std::string& name) {
                   return is_file(folder / name / ".zarray") || is_file(folder / name / "zarr.json");
               });
    }

    void add_items(const Tree* handlers)
    {
        std::vector<std::string> names = content_of(folder_);
        std::erase_if(names, [&](const std::string& name) { return !is_folder(folder_ / name); });
        for (const std::string& name : names) {
            reject_temporary(folder_ / name);
        }
        if (handlers != nullptr) {
            add_absent_items(*handlers, names);
        }
        if (names.empty()) {
            fail(Cause::Missing, "{}: the items of this Orbax step are missing; copy the whole folder again", folder_);
        }
        if (add_lone_item(names)) {
            return;
        }
        for (const std::string& name : names) {
            add_item(member_path(folder_, name), flax::path_under({}, name), 0);
        }
    }

    /// Trees, JSON and random keys always leave files. Another handler may write none, and an empty folder is easily
    /// lost.
    void add_absent_items(const Tree& handlers, std::vector<std::string>& names)
    {
        for (const Tree& handler : handlers.children) {
            const std::string name = handler.key_text();
            const std::string type = plain_json(handler.value);
            const auto is_named = [&](const char* word) { return type.find(word) != std::string::npos; };
            const bool leaves_files =
                is_named(".PyTree") || is_named(".Standard") || is_named(".Json") || is_named("RandomKey");
            if (const Location item = member_path(folder_, name); is_folder(item)) {
                if (leaves_files && content_of(item).empty()) {
                    emptied_.insert(item);
                } else if (is_named(".JaxRandomKey")) {
                    require_files(item, {"jax_random_key/_sharding", "jax_random_key_metadata/metadata"});
                }
            } else if (leaves_files) {
                names.push_back(name);
            } else {
                add_notice(checkpoint(), say("The item '{}' was saved, but has no folder.", printable(name)));
            }
        }
    }

    void require_files(const Location& item, std::initializer_list<const char*> names)
    {
        for (const char* name : names) {
            if (!is_file(item / name)) {
                collected_.builder.add_fault(
                    say(Cause::Missing, "{} is missing; copy the whole step again", item / name));
            }
        }
    }

    /// Orbax gives back the tree of such an item without its name, whether or not the manager kept metrics beside it.
    bool add_lone_item(std::vector<std::string> names)
    {
        const bool has_metrics = is_file(folder_ / "metrics" / "metrics") && std::erase(names, "metrics") > 0;
        if (names.size() != 1 || (names[0] != "default" && names[0] != "pytree") || !is_pytree(folder_ / names[0])) {
            return false;
        }
        if (has_metrics) {
            add_metadata(checkpoint(), read_json_tree(folder_ / "metrics" / "metrics"), "metrics");
        }
        flax::node_at(checkpoint(), {}).hints["orbax.lone_item"] = names[0];
        add_pytree(collected_, folder_ / names[0], {});
        return true;
    }

    void add_item(const Location& folder, const TreePath& path, int depth)
    {
        Hints hints;
        if (!is_folder(folder)) {
            add_damaged(path, say(Cause::Missing, "{} is missing; copy the whole step again", folder));
        } else if (emptied_.contains(folder)) {
            add_damaged(path, say(Cause::Missing, "the files of {} are missing; copy the whole step again", folder));
        } else if (is_pytree(folder)) {
            add_pytree(collected_, folder, path);
            hints = {{"orbax.item", "pytree"}};
        } else if (has_pytree_remains(folder)) {
            fail(Cause::Missing, "{} is missing, and only it holds the tree; copy the whole folder again",
                 (folder / "_METADATA"));
        } else if (const auto file = json_item_file(folder)) {
            add_json(folder / *file, path);
            hints = {{"orbax.item", "json"}, {"orbax.file", printable(*file)}};
        } else {
            add_files(folder, path, depth);
            hints = {{"orbax.item", "files"}};
        }
        if (path && !hints.empty()) {
            flax::node_at(checkpoint(), path).hints = std::move(hints);
        }
    }

    void add_damaged(const TreePath& path, const Message& why)
    {
        collected_.builder.add(damaged(flax::leaf_at(checkpoint(), path), why));
    }

    void add_json(const Location& file, const TreePath& path)
    {
        collected_.fingerprint.add_file(file);
        try {
            flax::add_tree(collected_.builder, read_json_tree(file), path);
        } catch (const Error& error) {
            add_damaged(path, damage_from(error));
        }
    }

    /// The item of some other handler, such as a data iterator's: its files are carried as they are.
    void add_files(const Location& folder, const TreePath& path, int depth)
    {
        const std::vector<std::string> names = content_of(folder);
        files_ += names.size();
        if (depth > max_item_depth || files_ > max_item_files) {
            fail(ErrorKind::Unsupported, "{} passes the limit of {} nested folders or {} in a step", folder,
                 max_item_depth, count_of(max_item_files, "file"));
        }
        if (names.empty()) {
            flax::add_tree(collected_.builder, {.container = ContainerKind::Dict}, path);
        }
        for (const std::string& name : names) {
            const TreePath below = flax::path_under(path, name);
            if (is_folder(folder / name)) {
                add_item(folder / name, below, depth + 1);
                continue;
            }
            const ByteSourcePtr file = open_input(folder / name);
            collected_.fingerprint.add_file(folder / name);
            Leaf leaf = flax::leaf_at(checkpoint(), below);
            leaf.kind = LeafKind::Opaque;
            leaf.opaque_type = "file";
            leaf.type = TensorType{DType::UInt8, {static_cast<std::int64_t>(file->size_bytes())}};
            collected_.builder.add(std::move(leaf), Chunk{.bytes = file});
        }
    }

    Location folder_;
    Collected collected_;
    std::set<Location> emptied_;
    std::size_t files_ = 0;
};

} // namespace

bool is_marked(const Location& folder)
{
    return is_file(folder / step_file) || is_file(folder / v1_marker_file);
}

std::optional<std::string> json_item_file(const Location& folder)
{
    const std::vector<std::string> names = content_of(folder);
    if (names.size() == 1 && (names[0] == "metadata" || names[0] == "metrics" || names[0] == "data.json") &&
        is_file(folder / names[0])) {
        return names[0];
    }
    return std::nullopt;
}

void reject_temporary(const Location& path)
{
    if (resolved_path(path).key().find(".orbax-checkpoint-tmp") != std::string::npos) {
        fail_unfinished(path);
    }
}

SourcePtr open_folder(const Location& folder, const std::string& note)
{
    return StepReader(folder).read(note);
}

} // namespace shardscope::orbax
