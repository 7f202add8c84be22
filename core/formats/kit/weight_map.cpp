#include "core/formats/kit/weight_map.hpp"

#include "core/formats/chunks/stored_source.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/path.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

#include <set>
#include <unordered_map>

namespace shardscope {
namespace {

struct Part {
    SourcePtr source;
    Message damage;
    std::unordered_map<std::string_view, std::size_t> leaves;
    std::unordered_map<std::string, std::string> first_tied;
};

Part load_part(const Location& file, const std::function<SourcePtr(const Location&)>& open_part)
{
    Part part;
    try {
        part.source = open_part(file);
    } catch (const Error& error) {
        part.damage = damage_from(error);
        return part;
    }
    for (const Leaf& leaf : part.source->checkpoint().leaves) {
        part.leaves.emplace(leaf.path, part.leaves.size());
    }
    return part;
}

} // namespace

bool is_weight_map(const Probe& probe)
{
    return probe.head.find('\0') == std::string::npos && probe.head.find("\"weight_map\"") != std::string::npos;
}

SourcePtr open_weight_map(const Location& index, const std::string& format,
                          const std::function<SourcePtr(const Location&)>& open_part,
                          std::string (*path_of_name)(std::string_view))
{
    const auto index_file = open_input(index);
    reject_lfs_pointer(*index_file);
    const std::string text = read_all(*index_file, max_weight_map_bytes);
    std::vector<std::pair<std::string, std::string>> files_by_name;
    interpret_json(index, [&] {
        const Json json = parse_json(text);
        const Json& map = json.at("weight_map");
        for (const std::string& name : json_keys_in_order(text, "weight_map")) {
            files_by_name.emplace_back(name, map.at(name).get<std::string>());
        }
    });

    const Location folder = folder_of(index);
    SourceBuilder builder(format, folder);
    Fingerprint fingerprint;
    fingerprint.add(text);
    std::map<std::string, Part> parts;
    std::set<std::string> metadata_keys;
    bool lacks_checksums = false;
    for (const auto& [name, file] : files_by_name) {
        const auto [entry, is_new] = parts.try_emplace(file);
        Part& part = entry->second;
        if (is_new) {
            part = load_part(member_path(folder, file), open_part);
        }
        if (is_new && part.source) {
            const Checkpoint& checkpoint = part.source->checkpoint();
            fingerprint.add(checkpoint.fingerprint);
            lacks_checksums = lacks_checksums || !checkpoint.has_checksums;
            builder.checkpoint().has_checksums = !lacks_checksums;
            std::ranges::copy_if(checkpoint.metadata, std::back_inserter(builder.checkpoint().metadata),
                                 [&](const auto& pair) { return metadata_keys.insert(pair.first).second; });
            std::ranges::for_each(part.source->file_faults(false, {}),
                                  [&](const Message& fault) { builder.add_fault(fault); });
        }
        const std::string path = path_of_name(name);
        if (const auto found = part.leaves.find(path); found != part.leaves.end()) {
            Leaf leaf = part.source->checkpoint().leaves[found->second];
            // The index has its own order, so another of the tied tensors may come first.
            const auto [first, is_first] = part.first_tied.try_emplace(leaf.tied_to.value_or(path), path);
            leaf.tied_to = is_first ? std::nullopt : std::optional(first->second);
            builder.add(std::move(leaf), [source = part.source, i = found->second] { return source->stored(i); });
        } else {
            builder.add(damaged({.path = path}, part.source ? say("{} lacks it, although {} says that it is there",
                                                                  (folder / file), index.name())
                                                            : part.damage));
        }
    }
    builder.checkpoint().fingerprint = fingerprint.text();
    return std::move(builder).build();
}

} // namespace shardscope
