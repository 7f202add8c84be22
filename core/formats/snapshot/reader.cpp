#include "core/formats/kit/tree_order.hpp"
#include "core/formats/snapshot/entries.hpp"
#include "core/formats/snapshot/manifest.hpp"
#include "core/formats/snapshot/snapshot.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/look_ahead.hpp"

#include <nlohmann/json.hpp>

#include <set>

namespace shardscope::snapshot {
namespace {

constexpr std::string_view manifest_name = ".snapshot_metadata";
constexpr std::size_t max_nesting = 256;

std::optional<ContainerKind> container_of(const Entry& entry)
{
    const std::string& type = entry.type();
    if (type == "list") {
        return ContainerKind::List;
    }
    if (type == "dict") {
        return ContainerKind::Dict;
    }
    return type == "OrderedDict" ? std::optional(ContainerKind::OrderedDict) : std::nullopt;
}

/// What all ranks list under one path.
struct Listed {
    std::string path;
    std::vector<Entry> containers;
    std::vector<Entry> leaves;
    bool has_children = false;
};

/// The files that the entries within `json` name, and those of them that hold one pickled object.
struct NamedFiles {
    std::set<std::string> all;
    std::vector<std::string> objects;

    void gather(const Json& json)
    {
        if (const auto name = json.find("location"); name != json.end() && name->is_string()) {
            const auto type = json.find("type");
            if (all.insert(name->get<std::string>()).second && type != json.end() && *type == "object") {
                objects.push_back(name->get<std::string>());
            }
        } else if (json.is_structured()) {
            for (const Json& inner : json) {
                gather(inner);
            }
        }
    }
};

/// Unless a save was batched, each tensor has a file, and each parameter of an optimizer a folder.
void look_ahead_at_files(const Location& folder, const Json& manifest)
{
    constexpr std::uint64_t object_head_bytes = 16384;
    if (!folder.store().is_distant()) {
        return;
    }
    NamedFiles named;
    named.gather(manifest);
    std::vector<Location> files;
    files.reserve(named.all.size());
    for (const std::string& name : named.all) {
        files.push_back(member_path(folder, name));
    }
    examine_ahead(files);
    look_ahead(folder, named.objects.size(), [&](std::size_t i) {
        const ByteSourcePtr file = open_input(member_path(folder, named.objects[i]));
        std::ignore = file->read_string(0, std::min(file->size_bytes(), object_head_bytes));
    });
}

class Reader {
public:
    explicit Reader(const Location& folder)
        : folder_(folder), builder_("torchsnapshot", folder), files_(std::make_shared<DataFiles>(folder))
    {
    }

    SourcePtr open(std::vector<Notice> notices) &&
    {
        const ByteSourcePtr file = open_input(folder_ / manifest_name);
        reject_lfs_pointer(*file);
        const std::string text = read_all(*file, max_manifest_bytes);
        interpret_json(file->name(), [&] { read(parse_manifest(text)); });
        Fingerprint fingerprint;
        files_->add_to(fingerprint.add(text));
        builder_.checkpoint().fingerprint = fingerprint.text();
        set_notices(builder_.checkpoint(), std::move(notices));
        return std::move(builder_).build();
    }

private:
    void read(const Json& root)
    {
        Checkpoint& checkpoint = builder_.checkpoint();
        const int ranks = json_int(root.at("world_size"));
        if (ranks < 1 || !root.at("manifest").is_object()) {
            fail(ErrorKind::Corrupt, "it has no ranks or no manifest");
        }
        checkpoint.mesh = Mesh::unnamed(ranks);
        checkpoint.metadata.emplace_back("version", text_or_bytes(root.at("version").get<std::string>()));
        look_ahead_at_files(folder_, root.at("manifest"));
        for (const auto& [key, json] : root.at("manifest").items()) {
            add_entry(key, json);
        }
        for (auto& [path, listed] : by_path_) {
            std::ranges::sort(listed.containers, {}, &Entry::rank);
            std::ranges::sort(listed.leaves, {}, &Entry::rank);
            read_place(listed);
        }
        std::vector<Listed> tree;
        tree.reserve(by_path_.size());
        for (auto& [path, listed] : by_path_) {
            tree.push_back(std::move(listed));
        }
        order_.sort(tree);
        LeafAdder adder(builder_, files_);
        for (const Listed& listed : tree) {
            with_context("'" + listed.path + "'", [&] {
                if (!listed.leaves.empty()) {
                    adder.add(listed.path, listed.leaves);
                }
                if (!listed.has_children) {
                    add_childless(listed);
                }
            });
        }
    }

    Listed& listed_at(const std::string& path) { return by_path_.try_emplace(path, Listed{path}).first->second; }

    /// `key` is "<rank>/<path>".
    void add_entry(std::string_view key, const Json& json)
    {
        const std::size_t slash = key.find('/');
        const auto rank = parse_integer(key.substr(0, slash));
        if (slash == std::string_view::npos || !rank || *rank < 0 || *rank >= builder_.checkpoint().mesh.ranks()) {
            fail(ErrorKind::Corrupt, "the entry '{}' belongs to none of its ranks", key);
        }
        const auto keys = keys_of(key.substr(slash + 1));
        if (keys.size() > max_nesting) {
            fail(ErrorKind::Unsupported, "its keys are nested deeper than the limit of {}", max_nesting);
        }
        const Entry entry{static_cast<int>(*rank), &json};
        Listed& listed = listed_at(path_of(keys));
        (container_of(entry) ? listed.containers : listed.leaves).push_back(entry);
    }

    /// Parents come before their children, and list the keys of a dict in order.
    void read_place(Listed& listed)
    {
        const std::string& path = listed.path;
        if (const std::size_t slash = path.rfind('/'); slash != std::string::npos) {
            const auto parent = by_path_.find(path.substr(0, slash));
            const auto index = parse_integer(std::string_view(path).substr(slash + 1));
            if (parent != by_path_.end()) {
                parent->second.has_children = true;
            }
            if (index) {
                order_.see_item(path, *index);
            }
        }
        if (listed.containers.empty()) {
            return;
        }
        if (const ContainerKind kind = *container_of(listed.containers.front()); kind != ContainerKind::Dict) {
            builder_.checkpoint().nodes[path].container = kind;
        }
        for (const Entry& entry : listed.containers) {
            if (entry.type() != "list") {
                for (const Json& key : json_array(entry.json->at("keys"))) {
                    read_key(path, key);
                }
            }
        }
    }

    void read_key(const std::string& parent, const Json& key)
    {
        std::string text;
        std::optional<Value> value;
        if (key.is_string()) {
            text = key.get<std::string>();
        } else if (key.is_boolean()) {
            text = key.get<bool>() ? "True" : "False";
            value = key.get<bool>();
        } else if (key.is_number_integer()) {
            text = key.dump();
            const auto number = parse_integer(text);
            value = number ? Value(*number) : Value(BigInteger{text});
        } else {
            return; // An integer too large for JSON: its entry is still listed, under a string.
        }
        const std::string path = child_path(&parent, text);
        order_.see(path);
        listed_at(path);
        if (value) {
            builder_.checkpoint().nodes[path].key = std::move(value);
        }
    }

    void add_childless(const Listed& listed)
    {
        if (listed.containers.empty() && listed.leaves.empty()) {
            builder_.add(damaged({.path = listed.path}, "its parent lists it, but the manifest has no entry for it"));
        }
        const bool is_shared = std::ssize(listed.containers) == builder_.checkpoint().mesh.ranks();
        for (const Entry& entry : std::span(listed.containers).first(is_shared ? 1 : listed.containers.size())) {
            builder_.add(Leaf{.path = listed.path,
                              .kind = LeafKind::Value,
                              .rank = is_shared ? std::nullopt : std::optional(entry.rank),
                              .value = EmptyContainer{*container_of(entry)}});
        }
    }

    Location folder_;
    SourceBuilder builder_;
    std::shared_ptr<DataFiles> files_;
    std::map<std::string, Listed> by_path_;
    TreeOrder order_;
};

bool is_shared_data_folder(const std::string& name)
{
    return name == "batched" || name == "replicated" || name == "sharded" || name == "replicated_sharded";
}

/// The snapshot that has `file` in one of its data folders.
std::optional<Location> snapshot_around(const Location& file)
{
    for (Location folder = file.absolute().normal().parent(); !folder.is_top(); folder = folder.parent()) {
        const std::string name = folder.name();
        if ((is_shared_data_folder(name) || parse_integer(name)) && is_file(folder.parent() / manifest_name)) {
            return folder.parent();
        }
    }
    return std::nullopt;
}

/// "sharded" alone is too common a name to tell by.
bool is_unfinished(const Probe& folder)
{
    const auto is_data = [&](const std::string& name) {
        return (is_shared_data_folder(name) || parse_integer(name)) && is_folder(folder.path / name);
    };
    return (folder.holds("batched") || folder.holds("replicated") || (folder.holds("sharded") && folder.holds("0"))) &&
           std::ranges::all_of(folder.names, is_data);
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (probe.is_folder()) {
        if (is_unfinished(probe)) {
            fail(Cause::Unfinished,
                 "{} is an unfinished save: it has TorchSnapshot's data folders, but {} is missing; if it was copied, "
                 "copy that hidden file too",
                 probe.path, manifest_name);
        }
        return probe.holds(manifest_name) ? Reader(probe.path).open({}) : nullptr;
    }
    if (probe.path.name() == manifest_name) {
        return Reader(folder_of(probe.path)).open({});
    }
    if (const auto folder = snapshot_around(probe.path)) {
        return Reader(*folder).open(
            {{.message = say("{} is one file of this checkpoint; all of it is open.", probe.path.name())}});
    }
    return nullptr;
}

} // namespace shardscope::snapshot
