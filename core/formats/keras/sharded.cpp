#include "core/formats/keras/sharded.hpp"

#include "core/formats/keras/weights_file.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

#include <set>

namespace shardscope::keras {
namespace {

constexpr std::uint64_t max_map_bytes = std::uint64_t{256} << 20U;

/// By file, the paths that it has a share of.
std::map<std::string, std::vector<std::string>> parse_map(const Location& index, std::string_view text)
{
    std::map<std::string, std::vector<std::string>> paths;
    interpret_json(index, [&] {
        const Json json = parse_json(text);
        for (const auto& [group, files] : json.at("weight_map").get_ref<const Json::object_t&>()) {
            const auto keys = split(std::string_view(group).substr(group.starts_with('/') ? 1 : 0), '/');
            for (const Json& file : files.is_array() ? files : Json::array({files})) {
                paths[file.get<std::string>()].push_back(path_of({keys.begin(), keys.end()}));
            }
        }
    });
    return paths;
}

bool has_path_below(const std::set<std::string>& paths, const std::string& parent)
{
    const auto next = paths.lower_bound(parent + '/');
    return next != paths.end() && next->starts_with(parent + '/');
}

} // namespace

SourcePtr open_sharded(const Location& index, const std::string& member)
{
    const auto index_file = open_input(index);
    reject_lfs_pointer(*index_file);
    const std::string text = read_all(*index_file, max_map_bytes);
    const auto paths_by_file = parse_map(index, text);
    SourceBuilder builder("keras", index);
    if (!member.empty()) {
        if (!paths_by_file.contains(member)) {
            return nullptr;
        }
        add_notice(builder.checkpoint(),
                   say("{} is one file of the checkpoint {}, which was opened whole.", member, index.name()));
    }

    const auto library = std::make_shared<hdf5::IsolatedReader>();
    Fingerprint fingerprint;
    fingerprint.add(text);
    std::vector<WeightsFile> files;
    std::set<std::string> all_paths;
    std::map<std::string, Message> lost;
    for (const auto& [name, paths] : paths_by_file) {
        const Location path = member_path(folder_of(index), name);
        fingerprint.add_file(path);
        try {
            const auto bytes = open_input(path);
            reject_lfs_pointer(*bytes);
            for (const Leaf& leaf : files.emplace_back(library, path, bytes).tree().leaves) {
                all_paths.insert(leaf.path);
            }
        } catch (const Error& error) {
            const Message why = damage_from(error);
            for (const std::string& group : paths) {
                lost.emplace(group, why);
            }
        }
    }
    library->rest();

    // A group that is empty in one file may be filled by another, or be empty there too.
    std::set<std::string> empty_groups;
    for (WeightsFile& file : files) {
        std::move(file).add_to(builder, [&](const Leaf& leaf) {
            return !std::holds_alternative<EmptyContainer>(leaf.value) ||
                   (!lost.contains(leaf.path) && !has_path_below(all_paths, leaf.path) &&
                    empty_groups.insert(leaf.path).second);
        });
    }
    for (const auto& [path, why] : lost) {
        builder.add(damaged({.path = path}, why));
    }
    builder.checkpoint().fingerprint = fingerprint.text();
    return std::move(builder).build();
}

} // namespace shardscope::keras
